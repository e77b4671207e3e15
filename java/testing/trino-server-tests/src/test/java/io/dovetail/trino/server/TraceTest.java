package io.dovetail.trino.server;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.Replay;
import io.dovetail.testing.TestStore;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class TraceTest {
  private static final String ROOT = "s3://" + TestStore.S3.variable("BUCKET") + "/debug";

  /** Other tests expect the bucket to be empty. */
  @AfterEach
  void deleteTraces() throws IOException {
    Path traces = TestStore.minioBucket().resolve("debug");
    if (Files.exists(traces)) {
      try (Stream<Path> paths = Files.walk(traces)) {
        paths.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
      }
    }
  }

  @Test
  void aTracedTaskReplaysFromS3AfterItsQueryIsCleanedUp() throws Exception {
    Map<String, String> exchange = Exchanges.dovetail(TestStore.S3);
    exchange.put("exchange.dovetail.trace.root", ROOT);
    exchange.put("exchange.dovetail.trace.stage", "1");
    // As the manual gives keys to a server.
    exchange.put("exchange.dovetail.s3.access-key", "${ENV:DOVETAIL_TEST_S3_ACCESS_KEY}");
    String query;
    try (Cluster cluster = Cluster.launch(0, Cluster.QUICK_JVM, Map.of(), exchange).ready()) {
      String sql = "SELECT o_custkey, sum(o_totalprice) FROM tiny.orders GROUP BY 1";
      Cluster.Result result = cluster.query(sql, Map.of());
      assertEquals(1000, result.rows().size());
      query = result.id();
      Await.until(
          "only whole traces are left",
          () -> {
            List<String> keys = TestStore.minioObjects().stream().map(File::getParent).toList();
            return keys.stream().allMatch(key -> key.contains("/debug/traces/"))
                && keys.stream().anyMatch(key -> key.contains("/reader-"))
                && keys.stream().allMatch(key -> keys.contains(new File(key).getParent() + "/end"));
          });
    }

    exchange.putAll(Exchanges.dovetail(TestStore.S3));
    String printed = Replay.print(exchange, "run", "--query", query);
    System.out.println(printed);
    long traces = printed.lines().filter(line -> line.startsWith("Trace ")).count();
    assertEquals(traces, printed.lines().filter(line -> line.contains(" of stage 1 ")).count());
    assertEquals(traces, printed.lines().filter(line -> line.contains("output matches: ")).count());
    assertTrue(printed.contains("the writer of task 0 of stage 1"), printed);
    assertTrue(printed.contains("the reader of task "), printed);
    assertTrue(printed.lines().anyMatch(line -> line.matches(".*matches: [1-9].*")), printed);
  }
}
