package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkException;
import org.apache.spark.TaskKilled;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import scala.Tuple2;

/** Uploads that go on behind their tasks, and stall, fail or are cancelled. */
class UploadsIT {
  private static final int MAPS = 8;

  private final S3Server server = new S3Server();
  private TestSpark spark;

  @BeforeEach
  void start() {
    spark = TestSpark.local(S3Settings.withDefaults(server, ".request.timeout=1h"));
  }

  @AfterEach
  void stop() {
    try (server) {
      server.clear();
      assertEquals(List.of(), spark.fetchFailures());
      spark.close();
      assertEquals(List.of(List.of(), List.of()), List.of(server.keys(), server.uploads()));
    }
  }

  /** The upload of one map of shuffle 0. */
  private static String ofMap(int map) {
    return " on=put key=/0/" + map + "-";
  }

  @Test
  void onlyTheLastTaskWaitsAndNoReducerStartsBeforeEveryUploadHasEnded() throws Exception {
    long gets = server.count("get");
    server.fault("hold-request" + ofMap(0));
    var job = Noise.shuffled(spark, MAPS, 4).collectAsync();
    Await.until("the other uploads have ended", () -> server.keys().size() == MAPS - 1);
    Await.until("all tasks but one have ended", () -> spark.finishedMaps() == MAPS - 1);
    // Long enough for the waiting task to be told to ask again.
    Thread.sleep(2500);
    assertEquals(MAPS - 1, spark.tasks().size());
    server.clear();
    Noise.assertComplete(MAPS, job.get());
    assertEquals(List.of((long) MAPS, gets), List.of(spark.finishedMaps(), server.count("get")));
  }

  @Test
  void aFailedUploadRunsItsMapAgainAndNoOther() {
    server.fault("status=403:AccessDenied count=1" + ofMap(1));
    Noise.assertComplete(MAPS, Noise.shuffled(spark, MAPS, 4));
    assertEquals(MAPS + 1, spark.finishedMaps());
  }

  @Test
  void aMapWithRandomRowsThatRunsAgainLosesAndDoublesNothing() {
    server.fault("status=403:AccessDenied count=1" + ofMap(1));
    var ids = spark.sql().range(0, 40_000, 1, MAPS).selectExpr("id", "uuid() as key");
    var all = ids.repartition(4, col("key")).collectAsList();
    assertEquals(40_000, all.size());
    assertEquals(40_000, all.stream().map(row -> row.getLong(0)).distinct().count());
    assertEquals(1, server.count("faulted"));
  }

  @Test
  void aStoreThatTakesNoUploadFailsTheJobWithItsCause() {
    server.fault("status=403:AccessDenied on=put");
    var shuffled = Noise.shuffled(spark, MAPS, 4);
    String message = assertThrows(SparkException.class, shuffled::count).getMessage();
    assertTrue(message.contains("AccessDenied"), message);
    server.clear();
    Noise.assertComplete(MAPS, shuffled);
  }

  @Test
  void throttledUploadsRunNoMapAgain() {
    server.fault("slow-down on=put count=12");
    Noise.assertComplete(MAPS, Noise.shuffled(spark, MAPS, 4));
    assertEquals(List.of(12L, (long) MAPS), List.of(server.count("faulted"), spark.finishedMaps()));
  }

  private JavaPairRDD<Integer, byte[]> cancelledWithUploadsHeld() {
    server.fault("hold-request on=put");
    var shuffled = Noise.shuffled(spark, MAPS, 4);
    var job = shuffled.countAsync();
    Await.until("all uploads are held", () -> server.count("held") == MAPS);
    Await.until("all tasks but one have ended", () -> spark.finishedMaps() == MAPS - 1);
    spark.context.cancelAllJobs();
    assertThrows(Exception.class, job::get);
    Await.until("the last task has ended", () -> !spark.endings(TaskKilled.class).isEmpty());
    return shuffled;
  }

  @Test
  void aCancelledStageKeepsItsUploadsForTheNextJob() {
    var shuffled = cancelledWithUploadsHeld();
    server.clear();
    Noise.assertComplete(MAPS, shuffled);
    assertEquals(MAPS, spark.finishedMaps());
  }

  @Test
  void aShuffleThatIsDroppedInMidUploadLeavesNothing() {
    cancelledWithUploadsHeld();
    var cleaning =
        CompletableFuture.runAsync(
            () -> spark.context.sc().cleaner().get().doCleanupShuffle(0, true));
    server.clear();
    cleaning.join();
    server.awaitEmpty();
    Await.until("the copies have gone", () -> TestSpark.counter("cache.used") == 0);
    Await.until("native memory is free", () -> TestSpark.counter("memory.used") == 0);
  }

  private void assertEachTaskWaitsForItsUpload(int maps, JavaPairRDD<Integer, byte[]> shuffled)
      throws Exception {
    spark.forgetTasks();
    server.fault("hold-request on=put");
    var job = shuffled.collectAsync();
    Await.until("both slots are uploading", () -> server.count("held") == 2);
    // Long enough for a task that did not wait to be seen.
    Thread.sleep(500);
    assertEquals(List.of(0L, 2L), List.of(spark.finishedMaps(), server.count("held")));
    server.clear();
    Noise.assertComplete(maps, job.get());
  }

  @Test
  void aBarrierTaskLeavesNoUploadBehind() throws Exception {
    var input = Noise.input(spark, 2);
    JavaRDD<Tuple2<Integer, byte[]>> inStep =
        input
            .rdd()
            .barrier()
            .mapPartitions(new DamageIT.Unchanged<>(), false, input.classTag())
            .toJavaRDD();
    assertEachTaskWaitsForItsUpload(
        2, JavaPairRDD.fromJavaRDD(inStep).partitionBy(new HashPartitioner(3)));
  }

  @Test
  void anIndeterminateTaskLeavesNoUploadBehind() throws Exception {
    var unordered = Noise.shuffled(spark, 4, 4);
    unordered.count();
    assertEachTaskWaitsForItsUpload(4, unordered.repartition(3));
  }
}
