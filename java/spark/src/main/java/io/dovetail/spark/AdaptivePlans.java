package io.dovetail.spark;

import io.dovetail.spark.compat.LivePlans;
import org.apache.spark.sql.SparkSessionExtensions;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/**
 * A session extension that changes no plan, but remembers the adaptive ones: Spark tells a shuffle
 * manager nothing of the query that a shuffle serves. {@link DovetailShuffleManager} installs it;
 * users need not.
 */
public final class AdaptivePlans extends AbstractFunction1<SparkSessionExtensions, BoxedUnit> {
  /** Called by Spark. */
  public AdaptivePlans() {}

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    LivePlans.watch(extensions);
    return BoxedUnit.UNIT;
  }
}
