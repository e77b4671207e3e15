package io.dovetail.spark;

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
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/**
 * A session extension that changes no plan, but remembers the adaptive ones: Spark tells a shuffle
 * manager nothing of the query that a shuffle serves. {@link DovetailShuffleManager} installs it;
 * users need not.
 */
public final class AdaptivePlans extends AbstractFunction1<SparkSessionExtensions, BoxedUnit> {
  private static final Deque<WeakReference<AdaptiveSparkPlanExec>> PLANS =
      new ConcurrentLinkedDeque<>();

  /** Called by Spark. */
  public AdaptivePlans() {}

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    extensions.injectColumnar(session -> new Watcher());
    return BoxedUnit.UNIT;
  }

  /** Newest first. */
  static List<AdaptiveSparkPlanExec> live() {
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
          plan.foreach(AdaptivePlans::remember);
          return plan;
        }
      };
    }
  }
}
