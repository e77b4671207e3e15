package io.dovetail.spark;

import static io.dovetail.spark.NativeSpark.MAPS;
import static io.dovetail.spark.NativeSpark.ROWS;
import static io.dovetail.spark.NativeSpark.WHOLE;
import static io.dovetail.spark.NativeSpark.run;
import static io.dovetail.spark.NativeSpark.settings;
import static io.dovetail.spark.NativeSpark.summary;
import static io.dovetail.spark.NativeSpark.table;
import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.apache.spark.TaskKilled;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The shuffles of Comet or Gluten, when things fail. */
class NativeFaultsIT {
  /** The native operator after the shuffle makes native code the reader's caller. */
  private static JavaRDD<Long> idsAfter(Dataset<Row> shuffled) {
    Dataset<Row> sorted = shuffled.sortWithinPartitions("text");
    JavaRDD<Long> ids = sorted.javaRDD().map(row -> row.getLong(0));
    assertEquals(ROWS, ids.count());
    return ids;
  }

  private static void assertWhole(JavaRDD<Long> ids) {
    List<Long> all = ids.collect();
    assertEquals(List.of(ROWS, ROWS), List.of((long) all.size(), all.stream().distinct().count()));
  }

  @ParameterizedTest
  @MethodSource("io.dovetail.spark.NativeIT#kinds")
  void aDamagedObjectRerunsItsMapAlone(String kind) {
    try (TestSpark spark = TestSpark.local(settings(kind.split(" ")))) {
      JavaRDD<Long> ids = idsAfter(table(spark).repartition(3, col("id")));
      for (Damage damage : Damage.values()) {
        spark.forgetTasks();
        // The latest attempt of a map that no earlier round has touched.
        Path object =
            spark.objects().stream()
                .filter(it -> Damage.mapOf(it) == damage.ordinal())
                .findAny()
                .orElseThrow();
        damage.applyTo(object);
        assertWhole(ids);
        assertEquals(1, spark.finishedMaps(), damage.name());
        assertTrue(
            spark.fetchFailures().stream().anyMatch(it -> it.mapIndex() == damage.ordinal()));
      }
    }
  }

  /** Round robin deals rows out in the order in which they come, and that differs in a rerun. */
  @Test
  void aMapThatSeesItsInputInAnotherOrderLosesNoRow() {
    try (TestSpark spark = TestSpark.cluster(2, 1, settings(".cache.size", ".cost.latency=30ms"))) {
      spark.awaitExecutors(2);
      JavaRDD<Long> ids =
          idsAfter(
              table(spark)
                  .repartition(3, col("id"))
                  .sortWithinPartitions(col("key").isNull())
                  .repartition(5));
      replaceExecutors(spark);
      spark.forgetTasks();
      List<Path> last = spark.objects(spark.context.sc().newShuffleId() - 1);
      assertEquals(3, last.size());
      Damage.FLIPPED.applyTo(last.get(1));
      assertWhole(ids);
      assertTrue(spark.finishedMaps() > 0);
    }
  }

  @Test
  void copiesServeReadersAndNoMapRunsAgainOnceTheirExecutorsAreDead() {
    try (S3Server server = new S3Server();
        TestSpark spark =
            TestSpark.cluster(
                2,
                1,
                S3Settings.of(
                    server, settings(".cache.size", "spark.io.encryption.enabled=true")))) {
      spark.awaitExecutors(2);
      JavaRDD<Long> ids = idsAfter(table(spark).repartition(6, col("id")));
      assertEquals(MAPS, spark.finishedMaps());
      assertEquals(0, spark.executorsCounter("bytes.read"));
      replaceExecutors(spark);
      spark.forgetTasks();
      assertWhole(ids);
      assertEquals(0, spark.finishedMaps());
    }
  }

  private static void replaceExecutors(TestSpark spark) {
    TestSpark.executors().forEach(ProcessHandle::destroyForcibly);
    Await.until("Spark has noticed", () -> spark.removedExecutors().size() == 2);
    spark.awaitExecutors(2);
  }

  @ParameterizedTest
  @ValueSource(strings = {"put", "get"})
  void aQueryThatWaitsForTheStoreIsCancelledAndTheNextOneRuns(String operation) {
    try (S3Server server = new S3Server();
        TestSpark spark = TestSpark.local(S3Settings.of(server, settings(".request.timeout=1h")))) {
      JavaRDD<Long> ids = idsAfter(table(spark).repartition(2, col("id")));
      Dataset<Row> next = summary(table(spark).repartition(2, col("key")));
      Dataset<Row> writing = summary(table(spark).repartition(2));
      server.fault("hold on=" + operation);
      CompletableFuture<?> running =
          CompletableFuture.supplyAsync(
              operation.equals("get") ? ids::count : writing::collectAsList);
      server.awaitHeld();
      spark.context.cancelAllJobs();
      assertThrows(CompletionException.class, running::join);
      Await.until("its tasks have ended", () -> !spark.endings(TaskKilled.class).isEmpty());
      server.clear();
      assertEquals(WHOLE, run(next));
      assertEquals(List.of(), NativeIT.engineFiles(spark));
      spark.stop();
      assertEquals(List.of(), server.keys());
    }
  }
}
