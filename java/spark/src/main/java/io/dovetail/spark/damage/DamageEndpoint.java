package io.dovetail.spark.damage;

import io.dovetail.spark.compat.DriverEndpoint;
import io.dovetail.spark.compat.DriverLink;
import io.dovetail.spark.compat.Tasks;
import org.apache.spark.TaskContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Carries a {@link DamageReport} from a task to the driver's {@link DamageSurvey}. */
public final class DamageEndpoint {
  private static final Logger LOG = LoggerFactory.getLogger(DamageEndpoint.class);
  private static final String NAME = "dovetail-damage-survey";

  private DamageEndpoint() {}

  public static DriverEndpoint start(DamageSurvey survey) {
    return DriverEndpoint.answering(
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
  public static void report(DamageReport report, TaskContext context) {
    try {
      new DriverLink(NAME).askFor(context, report.toMessage());
    } catch (Exception e) {
      Tasks.stopIfKilled(context);
      LOG.warn("The driver did not check the other outputs of shuffle {}", report.shuffle.id(), e);
    }
    Tasks.stopIfKilled(context);
  }
}
