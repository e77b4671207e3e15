package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Encrypted shuffles with merging forced, since the cost model leaves such small ones alone. */
class MergeIT {
  private static final int MAPS = 32;
  private static TestSpark spark;

  @BeforeAll
  static void start() {
    spark = TestSpark.local(".merge=always", "spark.io.encryption.enabled=true");
  }

  @AfterAll
  static void stop() {
    spark.close();
  }

  @BeforeEach
  void prepare() {
    spark.forgetTasks();
  }

  private static JavaPairRDD<Integer, String> written() {
    JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, MAPS, 4);
    shuffled.first();
    assertEquals(2, Packs.among(objects(shuffled)).size());
    return shuffled;
  }

  private static int id(JavaPairRDD<?, ?> shuffled) {
    return Numbers.dependency(shuffled).shuffleId();
  }

  private static List<Path> objects(JavaPairRDD<?, ?> shuffled) {
    return spark.objects(id(shuffled));
  }

  /** Checks the result, and returns the requests that it took. */
  private static long read(JavaPairRDD<Integer, String> shuffled) {
    long before = TestSpark.counter("requests.get");
    Numbers.assertComplete(MAPS, shuffled.collect());
    assertEquals(List.of(), spark.fetchFailures());
    return TestSpark.counter("requests.get") - before;
  }

  @Test
  void readersAskOnlyThePacksWhichGoWithTheirShuffle() {
    JavaPairRDD<Integer, String> shuffled = written();
    assertEquals(2 * 4, read(shuffled));
    spark.context.sc().cleaner().get().doCleanupShuffle(id(shuffled), true);
    assertEquals(List.of(), objects(shuffled));
  }

  @ParameterizedTest
  @EnumSource
  void aDamagedPackFailsNoTask(Damage damage) {
    JavaPairRDD<Integer, String> shuffled = written();
    long abandoned = TestSpark.counter("packs.abandoned");
    Packs.among(objects(shuffled)).forEach(damage::applyTo);
    read(shuffled);
    assertTrue(TestSpark.counter("packs.abandoned") >= abandoned + 2);
    assertEquals(MAPS, spark.finishedMaps());
  }

  @Test
  void mapsThatRunAgainAreMergedAgain() {
    JavaPairRDD<Integer, String> shuffled = written();
    List<Path> old = objects(shuffled);
    ((MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker())
        .unregisterAllMapAndMergeOutput(id(shuffled));
    shuffled.first();
    old.forEach(Damage.DELETED::applyTo);
    assertEquals(2 * 4, read(shuffled));
    assertEquals(2 * MAPS, spark.finishedMaps());
  }

  @ParameterizedTest
  @CsvSource({
    "coalescePartitions.enabled, true, AQEShuffleRead coalesced",
    "skewJoin.skewedPartitionThresholdInBytes, 20k, skewed",
    "autoBroadcastJoinThreshold, 10k, AQEShuffleRead local"
  })
  void adaptiveExecutionReadsMergedShuffles(String setting, String value, String expected) {
    SparkSession session = spark.sql().newSession();
    session.conf().set("spark.sql.autoBroadcastJoinThreshold", "-1");
    session.conf().set("spark.sql.adaptive.advisoryPartitionSizeInBytes", "100k");
    session.conf().set("spark.sql.adaptive." + setting, value);
    long packs = TestSpark.counter("packs.written");
    Dataset<Row> joined =
        session
            .range(0, 40_000, 1, 12)
            .selectExpr("if(id % 10 = 0, id % 100, 7) as key", "id", "xxhash64(id) as noise")
            .join(session.range(0, 100, 1, 2).select(col("id").as("key")), "key");
    assertEquals(
        LongStream.range(0, 40_000).boxed().toList(),
        joined.collectAsList().stream().map(row -> row.getLong(1)).sorted().toList());
    String plan = joined.queryExecution().executedPlan().toString();
    assertTrue(plan.contains(expected), plan);
    assertTrue(TestSpark.counter("packs.written") > packs);
  }
}
