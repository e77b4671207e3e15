package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.spark.compat.MapOutputTable;
import io.dovetail.spark.compat.OutputAddress;
import io.dovetail.spark.driver.InlineBudget;
import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Small outputs travel in their locations, within the driver's bound. */
class InlineIT {
  private static final int QUERIES = Integer.getInteger("dovetail.queries", 3);
  private static final String QUERY =
      "select rows, count(*) from"
          + " (select id % 1000, count(*) as rows from range(0, 100000, 1, 8) group by 1) group by 1";

  private final S3Server server = new S3Server();

  @AfterEach
  void stopServer() {
    server.close();
  }

  private TestSpark start(String... settings) {
    return TestSpark.local(S3Settings.withDefaults(server, settings));
  }

  private static List<BlockManagerId> addresses(int shuffleId) {
    return List.of(new MapOutputTable().addresses(shuffleId));
  }

  @Test
  void smallQueriesAndMicroBatchesSendTheStoreNothing(@TempDir Path folder) throws Exception {
    try (TestSpark spark =
        start("spark.sql.adaptive.enabled=true", "spark.sql.shuffle.partitions")) {
      long before = server.count("requests");
      assertEquals("[[100,1000]]", spark.sql().sql(QUERY).collectAsList().toString());
      spark.sql().conf().set("spark.sql.shuffle.partitions", 2);
      spark.sql().conf().set("spark.sql.streaming.checkpointLocation", folder + "/checkpoint");
      Files.writeString(Files.createDirectory(folder.resolve("in")).resolve("0"), "a\nb\na");
      var counts = spark.sql().readStream().text(folder + "/in").groupBy("value").count();
      var query =
          counts.writeStream().outputMode("complete").format("memory").queryName("counts").start();
      query.processAllAvailable();
      query.stop();
      assertEquals(2, spark.sql().table("counts").collectAsList().size());
      for (int shuffle = 0; shuffle < 3; shuffle++) {
        spark.context.sc().cleaner().get().doCleanupShuffle(shuffle, true);
      }
      assertEquals(before, server.count("requests"));
      assertTrue(TestSpark.counter("bytes.inline") > 0);
    }
  }

  @Test
  void theLeaseComesWithTheFirstObject() {
    try (TestSpark spark = start(".lease.timeout")) {
      Numbers.assertComplete(2, Numbers.shuffled(spark, 2, 2).collect());
      assertEquals(List.of(), server.keys());
      Noise.assertComplete(2, Noise.shuffled(spark, 2, 2));
      Await.until("the lease is written", () -> server.keys().size() == 3);
    }
    assertEquals(List.of(), server.keys());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aLocationShowsItsRowsOnlyIfTheShuffleIsNotEncrypted(boolean isEncrypted) {
    try (TestSpark spark =
        start("spark.io.encryption.enabled=" + isEncrypted, ".compression=none")) {
      Numbers.assertComplete(1, Numbers.shuffled(spark, 1, 1).collect());
      byte[] location = OutputAddress.location(addresses(0).get(0)).toBytes();
      assertEquals(
          !isEncrypted, new String(location, StandardCharsets.ISO_8859_1).contains("number 199"));
    }
  }

  @Test
  void smallAndLargeOutputsOfOneShuffleAreReadTogetherAndDeleted() {
    try (TestSpark spark = start()) {
      var uneven =
          Noise.input(spark, 4)
              .filter(pair -> pair._1() < 2 * Noise.PER_MAP || pair._1() % 50 == 0)
              .partitionBy(new HashPartitioner(3));
      assertEquals(2 * Noise.PER_MAP + 8, uneven.count());
      assertEquals(
          List.of(false, false, true, true),
          addresses(0).stream().map(OutputAddress::isInline).toList());
      assertEquals(2, server.keys().size());
      spark.context.sc().cleaner().get().doCleanupShuffle(0, true);
      assertEquals(List.of(), server.keys());
      Await.until("the copies have gone", () -> TestSpark.counter("cache.used") == 0);
    }
  }

  /** No shuffle is dropped here, so in a long run the bound is reached and the store takes over. */
  @Test
  void whatTheDriverHoldsStaysInItsBound() {
    try (TestSpark spark = start("spark.cleaner.referenceTracking=false", ".inline.size=47k")) {
      long held = 0;
      for (int query = 0; query < QUERIES; query++) {
        var some = Noise.input(spark, 2).filter(pair -> pair._1() % 3 == 0);
        assertEquals(134, some.partitionBy(new HashPartitioner(2)).count());
        for (BlockManagerId address : addresses(query)) {
          boolean isInline = OutputAddress.isInline(address);
          held += isInline ? OutputAddress.location(address).toBytes().length : 0;
        }
        spark.forgetTasks();
      }
      long bound = Runtime.getRuntime().maxMemory() / 32;
      assertTrue(held > 0 && held <= bound, held + " of " + bound);
      assertEquals(QUERIES * 134 * 500L > bound, !server.keys().isEmpty());
      assertTrue(TestSpark.counter("memory.peak") <= TestSpark.counter("memory.budget"));
    }
  }

  @Test
  void sharesAreSetAsideUntilTheirMapsHaveEnded() {
    InlineBudget budget = new InlineBudget(32 * 4000, 1 << 20, 400);
    assertEquals(
        List.of(400, 80, 600 / 10),
        List.of(budget.reserve(0, 2), budget.reserve(1, 10), budget.reserve(2, 10)));
    IntStream.range(0, 10).forEach(map -> budget.ended(1, map, 0));
    budget.ended(0, 0, 100);
    budget.ended(0, 0, 50);
    budget.release(2);
    assertEquals((4000 - 500) / 4 / 10, budget.reserve(3, 10));
    assertEquals(0, budget.reserve(4, 1000));
  }

  @Test
  void aSizeThatSparkCannotCarryIsRefused() {
    String message =
        assertThrows(Exception.class, () -> start(".inline.size=48k").close()).getMessage();
    assertTrue(message.contains("inline.size") && message.contains("47 KiB"), message);
  }
}
