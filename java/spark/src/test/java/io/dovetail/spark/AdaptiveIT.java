package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Adaptive execution reads ranges of partitions and of maps, and plans by the reported sizes. */
class AdaptiveIT {
  private static final int ROWS = 40_000;
  private static TestSpark spark;

  @BeforeAll
  static void start() {
    spark = TestSpark.local(".inline.size", "spark.sql.autoBroadcastJoinThreshold=-1");
  }

  @AfterAll
  static void stop() {
    spark.close();
  }

  /** Joins rows, nine in ten of them on one key, to 100 others. Returns the final plan. */
  private static String join(String... settings) {
    SparkSession session = spark.sql().newSession();
    for (String setting : settings) {
      session.conf().set("spark.sql.adaptive." + setting.split("=")[0], setting.split("=")[1]);
    }
    Dataset<Row> joined =
        session
            .range(0, ROWS, 1, 6)
            .selectExpr("if(id % 10 = 0, id % 100, 7) as key", "id", "xxhash64(id) as noise")
            .join(session.range(0, 100, 1, 2).selectExpr("id as key", "id * 2 as twice"), "key");
    List<Row> rows = joined.collectAsList();
    assertEquals(
        LongStream.range(0, ROWS).boxed().toList(),
        rows.stream().map(row -> row.getLong(1)).sorted().toList());
    assertTrue(rows.stream().allMatch(row -> row.getLong(3) == 2 * row.getLong(0)));
    return joined.queryExecution().executedPlan().toString();
  }

  @Test
  void smallPartitionsAreCoalesced() {
    String plan = join();
    assertTrue(plan.contains("AQEShuffleRead coalesced"), plan);
  }

  @Test
  void aSkewedPartitionIsSplitByMaps() {
    String plan =
        join("skewJoin.skewedPartitionThresholdInBytes=20k", "advisoryPartitionSizeInBytes=20k");
    assertTrue(plan.contains("skewed"), plan);
  }

  @Test
  void aJoinThatBecomesABroadcastUsesTheLocalReader() {
    String plan = join("autoBroadcastJoinThreshold=10k");
    assertTrue(plan.contains("BroadcastHashJoin") && plan.contains("AQEShuffleRead local"), plan);
  }

  @Test
  void aReducerDoesNotWaitForTheHostOfItsInputBesideCachedPartitions() {
    Dataset<Long> cached = spark.sql().range(0, 1, 1, 1).cache();
    assertEquals(1, cached.count());
    Dataset<Long> both = spark.sql().range(1, 2, 1, 1).repartition(col("id")).union(cached);
    assertEquals(List.of(1L, 0L), both.collectAsList());
  }

  @Test
  void aSideOverTheThresholdIsNotBroadcast() {
    String plan = join("autoBroadcastJoinThreshold=1k");
    assertFalse(plan.contains("BroadcastHashJoin"), plan);
  }
}
