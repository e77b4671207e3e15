package io.dovetail.spark.merge;

import io.dovetail.spark.compat.Coalescing;
import io.dovetail.spark.compat.Dependencies;
import java.util.function.LongToIntFunction;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Guesses how many tasks will read a shuffle, from its planned bytes. Adaptive execution joins
 * small partitions, which leaves fewer requests for merging to save.
 */
public final class ExpectedReaders {
  private static final Logger LOG = LoggerFactory.getLogger(ExpectedReaders.class);

  private ExpectedReaders() {}

  /** Call it on the thread that registers the shuffle, which has the query's settings. */
  public static LongToIntFunction of(ShuffleDependency<?, ?, ?> dependency) {
    int partitions = dependency.partitioner().numPartitions();
    try {
      return Dependencies.hasSqlRows(dependency)
          ? ofQuery(dependency, partitions)
          : bytes -> partitions;
    } catch (LinkageError | UnsupportedOperationException e) {
      // Vendors change the planner's classes, and a needless merge costs less than the job.
      LOG.warn("Dovetail cannot read this Spark's plans, so it may merge more than it needs: " + e);
      return bytes -> partitions;
    }
  }

  private static LongToIntFunction ofQuery(ShuffleDependency<?, ?, ?> dependency, int partitions) {
    Coalescing coalescing = Coalescing.of(dependency).orElse(null);
    if (coalescing == null) {
      return bytes -> partitions;
    }
    // Not the dependency, which Spark drops only when nothing refers to it.
    SparkContext spark = dependency.rdd().context();
    return bytes -> {
      long forParallelism = Math.min(spark.defaultParallelism(), bytes / coalescing.leastBytes);
      return (int)
          Math.min(partitions, Math.max(bytes / coalescing.advisedBytes + 1, forParallelism));
    };
  }
}
