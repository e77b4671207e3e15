package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.streaming.StreamingQuery;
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
  void aStreamKeepsItsCountsAcrossBatches() throws Exception {
    try (TestSpark spark =
        TestSpark.local(
            "spark.sql.shuffle.partitions=2",
            "spark.sql.streaming.checkpointLocation=$FOLDER/state")) {
      Path input = Files.createDirectory(spark.folder.resolve("input"));
      Files.writeString(input.resolve("first"), "a\nb\na\n");
      StreamingQuery query =
          spark
              .sql()
              .readStream()
              .text(input.toString())
              .groupBy("value")
              .count()
              .writeStream()
              .outputMode("complete")
              .format("memory")
              .queryName("counts")
              .start();
      query.processAllAvailable();
      Files.move(
          Files.writeString(spark.folder.resolve("second"), "b\nc\na\n"), input.resolve("second"));
      query.processAllAvailable();
      query.stop();

      assertEquals(
          List.of("[a,3]", "[b,2]", "[c,1]"),
          spark.sql().table("counts").collectAsList().stream()
              .map(Row::toString)
              .sorted()
              .toList());
      assertTrue(TestSpark.counter("bytes.read") > 0);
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
