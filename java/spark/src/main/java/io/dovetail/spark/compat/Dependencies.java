package io.dovetail.spark.compat;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.rdd.DeterministicLevel;
import org.apache.spark.rdd.RDD;

/** What Spark keeps to itself about a shuffle's serializer and input. */
public final class Dependencies {
  /** By name, so that a job without Spark SQL never loads its classes. */
  private static final String ROW_SERIALIZER = "org.apache.spark.sql.execution.UnsafeRowSerializer";

  private Dependencies() {}

  public static boolean hasSqlRows(ShuffleDependency<?, ?, ?> dependency) {
    return dependency.serializer().getClass().getName().equals(ROW_SERIALIZER);
  }

  /** Whether serialized pairs may be reordered as bytes. */
  public static boolean hasRelocatablePairs(ShuffleDependency<?, ?, ?> dependency) {
    return dependency.serializer().supportsRelocationOfSerializedObjects();
  }

  /** Whether any one map of this input can run again by itself, and give the same rows. */
  public static boolean isRepeatable(RDD<?> input) {
    try {
      return !input.isBarrier()
          && !input.outputDeterministicLevel().equals(DeterministicLevel.INDETERMINATE());
    } catch (StackOverflowError lineageIsTooLong) {
      return false;
    }
  }
}
