package io.dovetail.spark;

import org.apache.spark.TaskContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Carries a {@link DamageReport} from a task to the driver's {@link DamageSurvey}. */
final class DamageEndpoint {
  private static final Logger LOG = LoggerFactory.getLogger(DamageEndpoint.class);
  private static final String NAME = "dovetail-damage-survey";

  private DamageEndpoint() {}

  static DriverEndpoint start(DamageSurvey survey) {
    return DriverEndpoint.start(
        NAME,
        message -> {
          survey.handle(DamageReport.fromMessage(message));
          return true;
        });
  }

  /**
   * Waits until the survey is over, because the task's failure makes Spark rerun whatever is
   * missing at that moment. Without an answer, the task's one map still runs again.
   */
  static void report(DamageReport report, TaskContext context) {
    try {
      DriverEndpoint.ask(DriverEndpoint.find(NAME), report.toMessage(), context);
    } catch (Exception e) {
      context.killTaskIfInterrupted();
      LOG.warn("The driver did not check the other outputs of shuffle {}", report.shuffle.id(), e);
    }
    context.killTaskIfInterrupted();
  }
}
