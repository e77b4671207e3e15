package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.util.List;
import org.apache.spark.SparkException;
import org.apache.spark.TaskKilled;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Jobs on the S3 test server, which misbehaves on request. */
class S3IT {
  private static final long ROWS = 400_000;

  private final S3Server server = new S3Server();

  @AfterEach
  void stopServer() {
    server.close();
  }

  private TestSpark start(String... more) {
    return TestSpark.local(S3Settings.of(server, more));
  }

  /** One map of about 19 MB that does not compress, which takes a multipart upload. */
  private static JavaRDD<Long> large(TestSpark spark) {
    String noise =
        "array(xxhash64(id), xxhash64(id, 1), xxhash64(id, 2), xxhash64(id, 3), xxhash64(id, 4), xxhash64(id, 5))";
    return spark
        .sql()
        .range(0, ROWS, 1, 1)
        .selectExpr("id", noise)
        .repartition(2, col("id"))
        .javaRDD()
        .map((Row row) -> row.getLong(0));
  }

  @Test
  void aSmallMapAndTheLeaseTakeOnePutAndEachBlockOneGet() {
    try (TestSpark spark = start(".read.share=false", ".lease.timeout=1d")) {
      long puts = server.count("put");
      long gets = server.count("get");
      long lists = server.count("list");
      Numbers.assertComplete(3, Numbers.shuffled(spark, 3, 4).collect());
      Await.until("the lease is written", () -> server.count("put") > puts + 3);
      assertEquals(
          List.of(puts + 3 + 1, gets + 12, lists, 0L),
          List.of(
              server.count("put"),
              server.count("get"),
              server.count("list"),
              server.count("head")));
    }
    assertEquals(List.of(), server.keys());
  }

  @Test
  void aLargeMapGoesUpInParts() {
    try (TestSpark spark = start()) {
      assertEquals(ROWS * (ROWS - 1) / 2, large(spark).reduce(Long::sum));
      assertEquals(1, server.count("complete"));
    }
    assertEquals(List.of(), server.keys());
  }

  @Test
  void throttlingFailsNoTask() {
    try (TestSpark spark = start()) {
      server.fault("slow-down on=put count=6\nslow-down on=get count=8");
      Numbers.assertComplete(3, Numbers.shuffled(spark, 3, 2).collect());
      assertEquals(14, server.count("faulted"));
      assertEquals(3 + 2, spark.tasks().size());
    }
  }

  @Test
  void throttlingThatOutlastsTheRetriesIsNotReportedAsLostOutput() {
    try (TestSpark spark = start(".retry.timeout=300ms")) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 3, 2);
      shuffled.count();
      server.fault("slow-down on=get");
      SparkException failure = assertThrows(SparkException.class, shuffled::count);
      assertTrue(failure.getMessage().contains("Unavailable"), failure.getMessage());

      server.clear();
      Numbers.assertComplete(3, shuffled.collect());
      assertEquals(List.of(), spark.fetchFailures());
      assertEquals(3, spark.finishedMaps());
    }
  }

  @Test
  void oneObjectThatIsGoneForGoodRerunsOneMap() {
    try (TestSpark spark = start()) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 3, 2);
      shuffled.count();
      server.delete(server.keys().get(1));
      Numbers.assertComplete(3, shuffled.collect());
      assertEquals(4, spark.finishedMaps());
    }
  }

  /** Spark does not interrupt a cancelled job's threads, and the store would hold them an hour. */
  @ParameterizedTest
  @ValueSource(strings = {"part", "complete", "get"})
  void aCancelledTaskDoesNotWaitForTheStore(String operation) {
    try (TestSpark spark = start(".request.timeout=1h")) {
      server.fault("hold on=" + operation);
      var job = large(spark).countAsync();
      server.awaitHeld();
      spark.context.cancelAllJobs();
      Await.until("the task has ended", () -> !spark.endings(TaskKilled.class).isEmpty());
      assertThrows(Exception.class, job::get);

      server.clear();
      Await.until("native memory is free", () -> TestSpark.counter("memory.used") == 0);
      Await.until("no upload is open", () -> server.uploads().isEmpty());
      int committed = operation.equals("get") ? 1 : 0;
      Await.until("nothing else is left", () -> server.keys().size() == committed);
      assertEquals(List.of(), spark.fetchFailures());
    }
  }

  @ParameterizedTest
  @CsvSource({".s3.secret-key=wrong-secret,SignatureDoesNotMatch", ".root=s3://absent/jobs,absent"})
  void aStoreThatRefusesStopsTheStart(String setting, String cause) {
    String message = assertThrows(Exception.class, () -> start(setting).close()).getMessage();
    assertTrue(message.contains("spark.shuffle.dovetail.root") && message.contains(cause), message);
    assertFalse(message.contains("-secret"), message);
  }

  @Test
  void anUnreachableStoreStopsTheStart() throws Exception {
    stopServer();
    String message =
        assertThrows(Exception.class, () -> start(".retry.timeout=200ms").close()).getMessage();
    assertTrue(message.contains("refused"), message);
  }
}
