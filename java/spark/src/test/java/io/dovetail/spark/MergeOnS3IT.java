package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.util.List;
import org.apache.spark.TaskKilled;
import org.apache.spark.sql.Dataset;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The default choice of merges on an object store, and merges that fail, hang or are killed. */
class MergeOnS3IT {
  private S3Server server;

  private TestSpark start(String... settings) {
    server = new S3Server();
    return TestSpark.local(S3Settings.of(server, settings));
  }

  @AfterEach
  void stopServer() {
    server.close();
  }

  private long packs() {
    return server.keys().stream().filter(key -> key.contains("/pack-")).count();
  }

  @Test
  void manySmallBlocksAreMergedUnlessAdaptiveExecutionWillJoinThem() {
    try (TestSpark spark = start("spark.sql.shuffle.partitions=140")) {
      for (boolean adaptive : List.of(true, false)) {
        spark.sql().conf().set("spark.sql.adaptive.enabled", adaptive);
        long gets = server.count("get");
        var ids = spark.sql().range(0, 64_000, 1, 32).repartition(col("id")).javaRDD();
        assertEquals(64_000L * 63_999 / 2, ids.reduce(Long::sum));
        assertEquals(adaptive ? 0 : 2, packs());
        assertTrue(server.count("get") - gets <= 32 + 2 * 140);
      }
    }
    assertEquals(List.of(), server.keys());
  }

  @Test
  void partitionsThatAdaptiveExecutionKeepsAreMergedWhateverTheirNumber() {
    try (TestSpark spark =
        start(
            "spark.sql.shuffle.partitions=140",
            "spark.sql.adaptive.enabled=true",
            "spark.sql.autoBroadcastJoinThreshold=-1",
            // Or else newer Sparks keep the partitions of both sides of a union.
            "spark.sql.unionOutputPartitioning=false",
            "spark.cleaner.referenceTracking=false")) {
      Dataset<Long> ids = spark.sql().range(0, 64_000, 1, 32);
      long gets = server.count("get");
      assertEquals(64_000, ids.repartition(140, col("id")).javaRDD().count());
      assertEquals(2, packs());
      assertTrue(server.count("get") - gets <= 32 + 2 * 140);

      Dataset<Long> fixed = spark.sql().range(0, 10, 1, 1).repartition(140, col("id"));
      assertEquals(10, ids.join(fixed, "id").collectAsList().size());
      assertEquals(4, packs(), "the other side of a join is kept too");

      assertEquals(64_010, ids.repartition(col("id")).union(fixed).collectAsList().size());
      assertEquals(4, packs(), "each side of a union is coalesced by itself");
    }
  }

  @Test
  void aShuffleWithCopiesIsNotMergedUnlessItOutgrowsTheCache() {
    for (String size : List.of("1g", "100k")) {
      try (TestSpark spark = start(".cache.size=" + size, "spark.sql.shuffle.partitions=280")) {
        var ids = spark.sql().range(0, 64_000, 1, 32).repartition(col("id")).javaRDD();
        assertEquals(64_000L * 63_999 / 2, ids.reduce(Long::sum));
        assertEquals(size.equals("100k"), packs() > 0);
        assertTrue(TestSpark.counter("cache.used") <= (size.equals("1g") ? 1 << 30 : 100 << 10));
      } finally {
        server.close();
      }
    }
  }

  @Test
  void aMergeThatFailsOrHangsFailsNoTask() {
    try (TestSpark spark = start(".merge=always", ".merge.timeout=2s")) {
      for (String fault : List.of("status=403:AccessDenied", "hold")) {
        server.fault(fault + " on=put key=pack-");
        spark.forgetTasks();
        Numbers.assertComplete(4, Numbers.shuffled(spark, 4, 2).collect());
        assertEquals(4 + 2, spark.tasks().size());
        assertEquals(0, TestSpark.counter("packs.written"));
        server.clear();
      }
      Await.until("no pack is left", () -> packs() == 0);
    }
  }

  @Test
  void aKilledTaskLeavesItsMergeToAnother() throws Exception {
    try (TestSpark spark = start(".merge=always", ".merge.timeout=1h", ".request.timeout=1h")) {
      server.fault("hold on=put key=pack- count=1");
      var job = Numbers.shuffled(spark, 4, 2).collectAsync();
      server.awaitHeld();
      spark.context.sc().killTaskAttempt(4, false, "a test");
      spark.context.sc().killTaskAttempt(5, false, "a test");
      Await.until("the driver has heard", () -> !spark.endings(TaskKilled.class).isEmpty());
      Numbers.assertComplete(4, job.get());
      server.clear();
      assertEquals(
          List.of(1L, 2L),
          List.of(TestSpark.counter("packs.written"), TestSpark.counter("packs.read")));
    }
  }
}
