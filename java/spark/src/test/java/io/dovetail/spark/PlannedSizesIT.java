package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkEnv;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

/** Adaptive execution plans a job as it does on Spark's own shuffle, which runs beside ours. */
class PlannedSizesIT {
  private static final String STOCK = "spark.shuffle.manager=sort";
  private static final String NOISE = "unhex(sha2(string(id), 512))";
  private static final String BLANK = "unhex(repeat('00', 64))";
  private static final String HOT = "if(id % 20 = 0, id, -1)";
  private static final String WARM = "if(id % 25 = 0, -1, id)";

  private static final Rows NARROW = new Rows("narrow", 400_000, 200, "128k", "id");
  private static final Rows ORDERS =
      new Rows(
          "orders",
          150_000,
          200,
          "256k",
          "id div 4",
          "pmod(hash(id), 50)",
          "cast(pmod(hash(id, 1), 1000000) / 100 as decimal(12, 2))",
          "date_add(date'1995-01-01', pmod(hash(id, 2), 2500))",
          "elt(pmod(hash(id, 3), 3) + 1, 'AIR', 'TRUCK', 'DELIVER IN PERSON')");
  private static final Rows TINY = new Rows("tiny blocks", 12_000, 1500, "16k", "id", "id % 7");
  private static final List<Rows> ALL =
      List.of(
          NARROW,
          ORDERS,
          TINY,
          new Rows("constant", 300_000, 200, "8k", "id % 1000", "repeat('the same ', 20)"),
          new Rows("random", 80_000, 200, "256k", "id", NOISE),
          new Rows("wide", 600, 200, "32k", "id", "repeat(sha2(string(id), 512), 400)"),
          new Rows("repeated", 8000, 200, "32k", "id % 1000", "repeat(sha2('a', 512), 8)"),
          new Rows("drifting", 120_000, 100, "256k", "id", either("id % 30000 < 20000")),
          new Rows("blank hot key", 200_000, 200, "64k", HOT, either("id % 20 != 0")),
          new Rows("random hot key", 100_000, 200, "128k", HOT, either("id % 20 = 0")),
          new Rows("blank warm key", 100_000, 200, "256k", WARM, either("id % 25 = 0")),
          new Rows("random warm key", 200_000, 200, "64k", WARM, either("id % 25 != 0")));

  private static String either(String isBlank) {
    return "if(" + isBlank + ", " + BLANK + ", " + NOISE + ")";
  }

  /** Rows that four maps rebalance by their first column. */
  private record Rows(String name, int count, int partitions, String advisory, String... columns) {
    Plan plan(TestSpark spark) {
      SparkSession session = session(spark, partitions, advisory);
      String[] named = columns.clone();
      named[0] += " as key";
      Dataset<Row> rows = session.range(0, count, 1, 4).selectExpr(named);
      rows.createOrReplaceTempView("rows");
      return Plan.of(session.sql("select /*+ rebalance(key) */ * from rows"), partitions);
    }
  }

  /** The tasks that read the latest shuffle, and the size that it reports for each block. */
  private record Plan(int tasks, long[][] blocks) {
    static Plan of(Dataset<Row> query, int partitions) {
      return latest(query.queryExecution().toRdd().getNumPartitions(), partitions);
    }

    static Plan latest(int tasks, int partitions) {
      var tracker = (MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker();
      int id = IntStream.range(0, 100).filter(tracker::containsShuffle).max().orElseThrow();
      MapStatus[] maps = tracker.shuffleStatuses().apply(id).withMapStatuses(MapStatus[]::clone);
      return new Plan(
          tasks,
          IntStream.range(0, partitions)
              .mapToObj(p -> Stream.of(maps).mapToLong(map -> map.getSizeForBlock(p)).toArray())
              .toArray(long[][]::new));
    }

    long total() {
      return Stream.of(blocks).flatMapToLong(Arrays::stream).sum();
    }

    long largest() {
      return Stream.of(blocks).mapToLong(sizes -> Arrays.stream(sizes).sum()).max().orElseThrow();
    }

    List<Boolean> emptyBlocks() {
      return Stream.of(blocks).flatMapToLong(Arrays::stream).mapToObj(size -> size == 0).toList();
    }
  }

  private static SparkSession session(TestSpark spark, int partitions, String advisory) {
    SparkSession session = spark.sql().newSession();
    session.conf().set("spark.sql.shuffle.partitions", partitions);
    session.conf().set("spark.sql.adaptive.advisoryPartitionSizeInBytes", advisory);
    session.conf().set("spark.sql.adaptive.coalescePartitions.minPartitionSize", "1");
    return session;
  }

  private static <T> T run(Function<TestSpark, T> job, String... settings) {
    // Shuffles must stay until their sizes are read.
    Stream<String> always = Stream.of("spark.cleaner.referenceTracking=false");
    try (TestSpark spark =
        TestSpark.local(Stream.concat(always, Stream.of(settings)).toArray(String[]::new))) {
      return job.apply(spark);
    }
  }

  private static void compare(Function<TestSpark, Map<String, Plan>> job, String setting) {
    Map<String, Plan> stock = run(job, setting, STOCK);
    List<Executable> checks = new ArrayList<>();
    run(job, setting)
        .forEach(
            (name, ours) -> {
              Plan theirs = stock.get(name);
              String what = name + " with " + setting;
              checks.add(near(what + ", tasks", theirs.tasks, ours.tasks));
              checks.add(near(what + ", bytes", theirs.total(), ours.total()));
              checks.add(near(what + ", largest partition", theirs.largest(), ours.largest()));
              checks.add(() -> assertEquals(theirs.emptyBlocks(), ours.emptyBlocks(), what));
            });
    assertAll(checks);
  }

  private static Executable near(String what, long stock, long ours) {
    String figures = what + ": " + ours + " against Spark's " + stock;
    System.out.println(figures);
    return () -> assertTrue(Math.abs(ours - stock) <= stock / 4, figures);
  }

  private static Function<TestSpark, Map<String, Plan>> plans(List<Rows> kinds) {
    return spark -> {
      Map<String, Plan> plans = new LinkedHashMap<>();
      kinds.forEach(rows -> plans.put(rows.name, rows.plan(spark)));
      return plans;
    };
  }

  @Test
  void anyKindOfRowsGetsAsManyTasksAsOnStockSpark() {
    compare(plans(ALL), "spark.io.compression.codec=lz4");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "spark.shuffle.compress=false",
        "spark.io.compression.codec=zstd",
        "spark.io.compression.codec=snappy",
        "spark.io.encryption.enabled=true",
        ".compression=none"
      })
  void sizesFollowSparksOwnCodecAndCipher(String setting) {
    compare(plans(List.of(ORDERS, TINY)), setting);
  }

  @ParameterizedTest
  @ValueSource(strings = {"JavaSerializer", "KryoSerializer"})
  void rddsReportStocksSizes(String serializer) {
    compare(
        spark -> {
          Map<String, Plan> plans = new LinkedHashMap<>();
          for (int partitions : List.of(3, 500)) {
            var pairs =
                spark
                    .context
                    .parallelize(List.of(0, 1), 2)
                    .flatMap(map -> IntStream.range(map * 20_000, (map + 1) * 20_000).iterator())
                    .mapToPair(n -> new Tuple2<>(n, new ArrayList<>(List.of(Numbers.text(n)))))
                    .partitionBy(new HashPartitioner(partitions));
            pairs.first();
            plans.put(partitions + " partitions", Plan.latest(partitions, partitions));
          }
          return plans;
        },
        "spark.serializer=org.apache.spark.serializer." + serializer);
  }

  @Test
  void aHotKeyIsSplitAsOnStockSpark() {
    Function<TestSpark, Long> splits =
        spark -> {
          SparkSession session = session(spark, 200, "4m");
          session.conf().set("spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes", "8m");
          Dataset<Row> joined =
              session
                  .range(0, 2_500_000, 1, 8)
                  .selectExpr("if(id % 10 = 0, id % 50000, 7) as key", "id")
                  .join(
                      session.range(0, 50_000, 1, 2).select(col("id").as("key")).hint("merge"),
                      "key");
          long tasks = joined.queryExecution().toRdd().getNumPartitions();
          String plan = joined.queryExecution().executedPlan().toString();
          assertTrue(plan.contains("SortMergeJoin(skew=true)"), plan);
          return tasks;
        };
    assertAll(near("a skewed join, tasks", run(splits, STOCK), run(splits)));
  }

  @Test
  void metricsKeepTheStoredBytes() {
    run(
        spark -> {
          long planned = NARROW.plan(spark).total();
          long written = spark.total(task -> task.shuffleWriteMetrics().bytesWritten());
          long stored = spark.objects().stream().mapToLong(file -> file.toFile().length()).sum();
          assertTrue(0 < written && written <= stored, written + " bytes of " + stored);
          assertTrue(stored < planned, stored + " bytes, planned as " + planned);
          return null;
        });
  }
}
