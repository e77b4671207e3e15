package io.dovetail.spark.compat;

import java.lang.ref.WeakReference;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.stream.Collectors;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.execution.ColumnarRule;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import scala.runtime.BoxedUnit;

/** Remembers the adaptive plans of a session's queries, for as long as Spark holds them. */
public final class LivePlans {
  private static final Deque<WeakReference<AdaptiveSparkPlanExec>> PLANS =
      new ConcurrentLinkedDeque<>();

  private LivePlans() {}

  public static void watch(SparkSessionExtensions extensions) {
    extensions.injectColumnar(session -> new Watcher());
  }

  /** Newest first. */
  static List<AdaptiveSparkPlanExec> all() {
    return PLANS.stream()
        .map(WeakReference::get)
        .filter(Objects::nonNull)
        .collect(Collectors.toList());
  }

  private static BoxedUnit remember(SparkPlan node) {
    if (node instanceof AdaptiveSparkPlanExec) {
      PLANS.removeIf(plan -> plan.get() == null);
      PLANS.addFirst(new WeakReference<>((AdaptiveSparkPlanExec) node));
    }
    return BoxedUnit.UNIT;
  }

  /** Of an extension's rules, only this kind sees a plan after it has been made adaptive. */
  private static final class Watcher extends ColumnarRule {
    @Override
    public Rule<SparkPlan> postColumnarTransitions() {
      return new Rule<SparkPlan>() {
        @Override
        public SparkPlan apply(SparkPlan plan) {
          plan.foreach(LivePlans::remember);
          return plan;
        }
      };
    }
  }
}
