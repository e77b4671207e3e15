package io.dovetail.spark;

import java.util.Optional;
import java.util.function.LongToIntFunction;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeLike;
import org.apache.spark.sql.internal.SQLConf;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/**
 * Guesses how many tasks will read a shuffle, from its planned bytes. Adaptive execution joins
 * small partitions, which leaves fewer requests for merging to save.
 */
final class ExpectedReaders {
  private static final Logger LOG = LoggerFactory.getLogger(ExpectedReaders.class);
  private static final String ADAPTIVE = "spark.sql.adaptive.";

  private ExpectedReaders() {}

  /** Call it on the thread that registers the shuffle, which has the query's settings. */
  static LongToIntFunction of(ShuffleDependency<?, ?, ?> dependency) {
    int partitions = dependency.partitioner().numPartitions();
    boolean isSql =
        dependency.serializer().getClass().getName().equals(RecordFormat.ROW_SERIALIZER);
    try {
      return isSql ? Sql.readers(dependency, partitions) : bytes -> partitions;
    } catch (LinkageError | UnsupportedOperationException e) {
      // Vendors change the planner's classes, and a needless merge costs less than the job.
      LOG.warn("Dovetail cannot read this Spark's plans, so it may merge more than it needs: " + e);
      return bytes -> partitions;
    }
  }

  /** A class of its own, so that a job without Spark SQL never loads SQL's classes. */
  private static final class Sql {
    static LongToIntFunction readers(ShuffleDependency<?, ?, ?> dependency, int partitions) {
      SQLConf conf = SQLConf.get();
      Optional<ShuffleExchangeLike> exchange = Coalescing.exchangeOf(dependency);
      if (!conf.coalesceShufflePartitionsEnabled() || !exchange.isPresent()) {
        return bytes -> partitions;
      }
      // Not the dependency, which Spark drops only when nothing refers to it.
      SparkContext spark = dependency.rdd().context();
      Option<Object> advised = exchange.get().advisoryPartitionSize();
      long largest =
          advised.isDefined()
              ? Math.max(1, (Long) advised.get())
              : size(conf, "advisoryPartitionSizeInBytes", "64m");
      long smallest = size(conf, "coalescePartitions.minPartitionSize", "1m");
      return bytes -> {
        long forParallelism = Math.min(spark.defaultParallelism(), bytes / smallest);
        return (int) Math.min(partitions, Math.max(bytes / largest + 1, forParallelism));
      };
    }

    private static long size(SQLConf conf, String name, String otherwise) {
      return Math.max(
          1, JavaUtils.byteStringAsBytes(conf.getConfString(ADAPTIVE + name, otherwise)));
    }
  }
}
