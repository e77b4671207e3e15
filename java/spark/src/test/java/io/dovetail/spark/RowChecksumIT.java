package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.udf;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import io.dovetail.spark.compat.MapStatuses;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.LongStream;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.Test;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/** Spark 4.1 and later notice by the row checksum alone that a map ran differently. */
public class RowChecksumIT {
  private static final List<Long> IDS = LongStream.range(0, 4000).boxed().toList();

  /** Shuffles by a key, loses one object when half the reducers are done, and shuffles again. */
  private static List<Long> idsAfterPartialRerun(TestSpark spark, UDF1<Long, Long> key) {
    String root = spark.root.toString();
    UDF1<Long, Long> loseAnObject =
        id -> {
          TaskContext task = TaskContext.get();
          List<Path> objects =
              task.partitionId() == 4 ? TestSpark.objectsUnder(Path.of(root), 0) : List.of();
          if (task.stageAttemptNumber() == 0 && objects.size() == 4) {
            Damage.DELETED.applyTo(objects.get(0));
          }
          return id;
        };
    List<Long> ids =
        spark
            .sql()
            .range(0, IDS.size(), 1, 4)
            .withColumn("key", udf(key, DataTypes.LongType).asNondeterministic().apply(col("id")))
            .repartition(8, col("key"))
            .select(
                udf(loseAnObject, DataTypes.LongType)
                    .asNondeterministic()
                    .apply(col("id"))
                    .as("id"))
            .repartition(2, col("id"))
            .collectAsList()
            .stream()
            .map(row -> row.getLong(0))
            .sorted()
            .toList();
    assertFalse(spark.fetchFailures().isEmpty());
    return ids;
  }

  private static TestSpark start(Class<?> manager) {
    return TestSpark.local(
        "spark.shuffle.manager=" + manager.getName(),
        "spark.sql.adaptive.enabled=false",
        "spark.sql.shuffle.orderIndependentChecksum.enabled=true",
        "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch=true");
  }

  @Test
  void noRowIsLostOrDoubledWhenAMapRunsDifferently() {
    try (TestSpark spark = start(DovetailShuffleManager.class)) {
      assertEquals(IDS, idsAfterPartialRerun(spark, id -> ThreadLocalRandom.current().nextLong()));
    }
  }

  @Test
  void aMapThatRunsTheSameRollsNothingBack() {
    try (TestSpark spark = start(DovetailShuffleManager.class)) {
      assertEquals(IDS, idsAfterPartialRerun(spark, id -> id));
      assertEquals(4 + 1 + 8, spark.finishedMaps());
    }
  }

  @Test
  void theSameJobGoesWrongIfTheChecksumIsConstant() {
    try (TestSpark spark = start(ConstantChecksum.class)) {
      assertNotEquals(
          IDS, idsAfterPartialRerun(spark, id -> ThreadLocalRandom.current().nextLong()));
    }
  }

  /** Dovetail, except that every map reports a checksum of 0. */
  public static final class ConstantChecksum extends SortShuffleManager {
    private final DovetailShuffleManager real;

    public ConstantChecksum(SparkConf conf) {
      super(conf);
      real = new DovetailShuffleManager(conf, true);
    }

    @Override
    public <K, V, C> ShuffleHandle registerShuffle(int id, ShuffleDependency<K, V, C> dependency) {
      if (id == 0) {
        real.startDriver();
      }
      return real.registerShuffle(id, dependency);
    }

    @Override
    public <K, V> ShuffleWriter<K, V> getWriter(
        ShuffleHandle handle, long mapId, TaskContext task, ShuffleWriteMetricsReporter metrics) {
      ShuffleWriter<K, V> writer = real.getWriter(handle, mapId, task, metrics);
      return new ShuffleWriter<>() {
        @Override
        public void write(Iterator<Product2<K, V>> pairs) throws IOException {
          writer.write(pairs);
        }

        @Override
        public Option<MapStatus> stop(boolean success) {
          Option<MapStatus> status = writer.stop(success);
          return status.isEmpty()
              ? status
              : Option.apply(
                  MapStatuses.of(status.get().location(), getPartitionLengths(), mapId, 0));
        }

        @Override
        public long[] getPartitionLengths() {
          return writer.getPartitionLengths();
        }
      };
    }

    @Override
    public <K, C> ShuffleReader<K, C> getReader(
        ShuffleHandle handle,
        int startMap,
        int endMap,
        int start,
        int end,
        TaskContext task,
        ShuffleReadMetricsReporter metrics) {
      return real.getReader(handle, startMap, endMap, start, end, task, metrics);
    }

    @Override
    public void stop() {
      real.stop();
    }
  }
}
