package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.Test;

/** Other parts of Spark that users have on. */
class FeatureIT {
  private static volatile long booked;

  @Test
  void kryoNeedsNoRegistrationOfDovetailsClasses() {
    try (TestSpark spark =
        TestSpark.local(
            "spark.serializer=org.apache.spark.serializer.KryoSerializer",
            "spark.kryo.registrationRequired=true")) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 3, 2);
      assertEquals(3 * Numbers.PER_MAP, shuffled.count());
      Damage.CUT.applyTo(spark.objects().get(0));
      assertEquals(3 * Numbers.PER_MAP, shuffled.count());
      assertEquals(4, spark.finishedMaps());
      assertEquals(1000, spark.sql().range(1000).repartition(3).count());
    }
  }

  @Test
  void attemptsStayApartUnderTheOldFetchProtocolWhichGivesThemOneId() {
    try (TestSpark spark = TestSpark.local("spark.shuffle.useOldFetchProtocol=true")) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 1, 2);
      shuffled.count();
      for (int rerun = 1; rerun <= 2; rerun++) {
        spark.objects().forEach(Damage.DELETED::applyTo);
        Numbers.assertComplete(1, shuffled.collect());
        assertEquals(1 + rerun, spark.finishedMaps());
      }
    }
  }

  @Test
  void aReaderThatBypassesTheManagerIsToldSo() {
    try (TestSpark spark = TestSpark.local("spark.shuffle.io.maxRetries=0")) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 2, 2);
      shuffled.count();
      ShuffleHandle handle = Numbers.dependency(shuffled).shuffleHandle();
      JavaRDD<Boolean> bypassing =
          spark
              .context
              .parallelize(List.of(0), 1)
              .map(
                  partition ->
                      new SortShuffleManager(SparkEnv.get().conf())
                          .getReader(
                              handle,
                              0,
                              2,
                              partition,
                              partition + 1,
                              TaskContext.get(),
                              TaskContext.get().taskMetrics().createTempShuffleReadMetrics())
                          .read()
                          .hasNext());
      String messages = TestSpark.messages(assertThrows(Exception.class, bypassing::collect));
      assertTrue(messages.contains("without asking the shuffle manager"), messages);
      assertEquals(List.of(), spark.fetchFailures());
    }
  }

  private static Dataset<Row> watchingThePool(TestSpark spark) {
    booked = 0;
    UDF1<Long, Long> watch =
        id -> {
          if (id % 10_000 == 0) {
            booked = Math.max(booked, SparkEnv.get().memoryManager().offHeapExecutionMemoryUsed());
          }
          return id * 0x9e3779b97f4a7c15L;
        };
    return spark
        .sql()
        .range(0, 400_000, 1, 1)
        .select(functions.udf(watch, DataTypes.LongType).apply(col("id")).as("hash"))
        .repartition(2, col("hash"));
  }

  @Test
  void nativeMemoryIsBookedInTheOffHeapPoolAndGivenBack() {
    try (TestSpark spark =
        TestSpark.local("spark.memory.offHeap.enabled=true", "spark.memory.offHeap.size=256m")) {
      assertEquals(400_000, watchingThePool(spark).queryExecution().toRdd().count());
      assertTrue(booked > 1 << 20, booked + " bytes booked");
      assertEquals(0, SparkEnv.get().memoryManager().offHeapExecutionMemoryUsed());
    }
  }

  @Test
  void aSmallOffHeapPoolStillServesSparksOwnOperators() {
    try (TestSpark spark =
        TestSpark.local(
            "spark.memory.offHeap.enabled=true",
            "spark.memory.offHeap.size=4m",
            "spark.buffer.pageSize=256k")) {
      Dataset<Row> sorted = watchingThePool(spark).sortWithinPartitions("hash").repartition(3);
      assertEquals(400_000, sorted.queryExecution().toRdd().count());
      assertFalse(spark.objects().isEmpty());
    }
  }
}
