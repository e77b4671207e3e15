package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Replay;
import io.dovetail.testing.S3Server;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Tasks are traced to the S3 test server, and replayed from there with no JVM. */
class TraceIT {
  private static final String ROOT = "s3://shuffle/debug";
  private static final String KEY = "000102030405060708090a0b0c0d0e0f";

  private final S3Server server = new S3Server();

  @AfterEach
  void stopServer() {
    server.close();
  }

  @Test
  void encryptedSqlAndRddTasksReplayAfterTheApplicationHasEnded() throws Exception {
    String[] settings =
        S3Settings.of(
            server,
            "spark.io.encryption.enabled=true",
            ".trace.root=" + ROOT,
            ".trace.task=1",
            ".trace.key=" + KEY);
    try (TestSpark spark = TestSpark.local(settings)) {
      Numbers.assertComplete(3, Numbers.shuffled(spark, 3, 2).collect());
      assertEquals(3000, spark.sql().range(0, 3000, 1, 3).repartition(2).collectAsList().size());
    }
    List<String> keys = server.keys();
    assertTrue(keys.stream().allMatch(key -> key.startsWith("debug/traces/local-")), "" + keys);

    Map<String, String> own = new HashMap<>(Map.of("trace.key", KEY));
    for (String setting : settings) {
      if (setting.startsWith(".s3.")) {
        String[] parts = setting.substring(1).split("=", 2);
        own.put(parts[0], parts[1]);
      }
    }
    String ofRdd = Replay.print(own, "run", ROOT, "--query", "");
    assertHas(ofRdd, "the writer of task 1 of stage 0", "the reader of task 1 of stage 1");
    assertEquals(2, ofRdd.lines().filter(line -> line.startsWith("The output matches: ")).count());

    String query = Replay.print(own, "show", ROOT, "--stage", "2").split("query=|, stage=")[1];
    own.put("compression", "zstd");
    assertHas(
        Replay.print(own, "run", ROOT, "--query", query),
        "the writer of task 1 of stage 2",
        "The output matches: 1,000 records.",
        "the reader of task 1 of stage 3",
        "The output matches: 1,500 records.",
        "With compression=zstd");
  }

  @Test
  void tracesThatNobodyCouldOpenAreRefusedAtStart() {
    String[] settings =
        S3Settings.of(server, "spark.io.encryption.enabled=true", ".trace.root=" + ROOT);
    Exception refused = assertThrows(Exception.class, () -> TestSpark.local(settings).close());
    assertHas(refused.toString(), "`trace.key` is missing");
  }

  private static void assertHas(String text, String... phrases) {
    for (String phrase : phrases) {
      assertTrue(text.contains(phrase), text);
    }
  }
}
