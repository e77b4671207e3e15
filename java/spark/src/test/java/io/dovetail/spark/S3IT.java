package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.SparkException;
import org.apache.spark.TaskKilled;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Jobs on the S3 test server, which misbehaves on request. */
class S3IT {
  private static final HttpClient HTTP =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private static final long ROWS = 400_000;

  private Process server;
  private String endpoint;

  @BeforeEach
  void startServer() throws Exception {
    String program = System.getProperty("dovetail.top") + "/target/debug/examples/s3-test-server";
    server = new ProcessBuilder(program).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    endpoint = server.inputReader().readLine();
  }

  @AfterEach
  void stopServer() throws Exception {
    server.destroy();
    server.waitFor();
  }

  private List<String> control(String command, String body) {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(endpoint + "/_control/" + command))
            .POST(HttpRequest.BodyPublishers.ofString(body))
            .build();
    HttpResponse<String> response =
        TestSpark.io(() -> HTTP.send(request, HttpResponse.BodyHandlers.ofString()));
    assertEquals(200, response.statusCode(), response.body());
    return response.body().lines().toList();
  }

  private long count(String name) {
    return control("counts", "").stream()
        .filter(line -> line.startsWith(name + " "))
        .mapToLong(line -> Long.parseLong(line.split(" ")[1]))
        .findAny()
        .orElseThrow();
  }

  private TestSpark start(String... more) {
    Stream<String> settings =
        Stream.of(
            "spark.sql.adaptive.enabled=false",
            ".root=s3a://shuffle/jobs",
            ".s3.endpoint=" + endpoint,
            ".s3.access-key=dovetail-test",
            ".s3.secret-key=dovetail-test-secret");
    return TestSpark.local(Stream.concat(settings, Stream.of(more)).toArray(String[]::new));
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
  void aSmallMapTakesOnePutAndEachBlockOneGet() {
    try (TestSpark spark = start(".read.share=false")) {
      long puts = count("put");
      long gets = count("get");
      long lists = count("list");
      Numbers.assertComplete(3, Numbers.shuffled(spark, 3, 4).collect());
      assertEquals(
          List.of(puts + 3, gets + 12, lists, 0L),
          List.of(count("put"), count("get"), count("list"), count("head")));
    }
    assertEquals(List.of(), control("keys", ""));
  }

  @Test
  void aLargeMapGoesUpInParts() {
    try (TestSpark spark = start()) {
      assertEquals(ROWS * (ROWS - 1) / 2, large(spark).reduce(Long::sum));
      assertEquals(1, count("complete"));
    }
    assertEquals(List.of(), control("keys", ""));
  }

  @Test
  void throttlingFailsNoTask() {
    try (TestSpark spark = start()) {
      control("fault", "slow-down on=put count=6\nslow-down on=get count=8");
      Numbers.assertComplete(3, Numbers.shuffled(spark, 3, 2).collect());
      assertEquals(14, count("faulted"));
      assertEquals(3 + 2, spark.tasks().size());
    }
  }

  @Test
  void throttlingThatOutlastsTheRetriesIsNotReportedAsLostOutput() {
    try (TestSpark spark = start(".retry.timeout=300ms")) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 3, 2);
      shuffled.count();
      control("fault", "slow-down on=get");
      SparkException failure = assertThrows(SparkException.class, shuffled::count);
      assertTrue(failure.getMessage().contains("Unavailable"), failure.getMessage());

      control("clear", "");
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
      control("delete/" + control("keys", "").get(1), "");
      Numbers.assertComplete(3, shuffled.collect());
      assertEquals(4, spark.finishedMaps());
    }
  }

  /** Spark does not interrupt a cancelled job's threads, and the store would hold them an hour. */
  @ParameterizedTest
  @ValueSource(strings = {"part", "complete", "get"})
  void aCancelledTaskDoesNotWaitForTheStore(String operation) {
    try (TestSpark spark = start(".request.timeout=1h")) {
      control("fault", "hold on=" + operation);
      var job = large(spark).countAsync();
      TestSpark.await("a request is held", () -> count("held") > 0);
      long start = System.nanoTime();
      spark.context.cancelAllJobs();
      TestSpark.await("the task has ended", () -> !spark.endings(TaskKilled.class).isEmpty());
      System.out.printf(
          "Cancelled in %s after %d ms%n", operation, (System.nanoTime() - start) / 1_000_000);
      assertThrows(Exception.class, job::get);

      control("clear", "");
      TestSpark.await("native memory is free", () -> TestSpark.counter("memory.used") == 0);
      TestSpark.await("no upload is open", () -> control("uploads", "").isEmpty());
      int committed = operation.equals("get") ? 1 : 0;
      TestSpark.await("nothing else is left", () -> control("keys", "").size() == committed);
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
