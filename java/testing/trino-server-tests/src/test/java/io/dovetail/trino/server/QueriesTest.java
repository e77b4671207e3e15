package io.dovetail.trino.server;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.FileTree;
import io.dovetail.testing.Proxy;
import io.dovetail.testing.Proxy.Kind;
import io.dovetail.testing.Proxy.Request;
import io.dovetail.testing.TestStore;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** One server on MinIO gives the rows of retry-policy=NONE, and leaves the bucket empty. */
class QueriesTest {
  private static Proxy proxy;
  private static Cluster cluster;

  /** What the last query asked of the store. */
  private List<Request> requests;

  @BeforeAll
  static void start() throws Exception {
    proxy = new Proxy(TestStore.S3);
    Map<String, String> config =
        Map.of(
            "exchange.deduplication-buffer-size", "1kB",
            "retry-initial-delay", "10ms",
            "retry-max-delay", "20ms");
    Map<String, String> exchange = new HashMap<>(Exchanges.dovetailOnMinio(proxy));
    // Otherwise the small queries' readers would never meet the store.
    exchange.put("exchange.dovetail.inline.size", "0");
    cluster = Cluster.launch(0, Cluster.QUICK_JVM, config, exchange).ready();
  }

  @AfterAll
  static void stop() throws Exception {
    cluster.close();
    proxy.close();
  }

  @AfterEach
  void bucketEmpties() throws Exception {
    proxy.setGate(request -> {});
    TestStore.awaitNoMinioObject();
  }

  static IntStream queries() {
    return IntStream.rangeClosed(1, 22);
  }

  @ParameterizedTest
  @MethodSource("queries")
  void tpch(int number) throws Exception {
    assertSpoolsToTheSameRows(Tpch.query(number), Map.of());
  }

  @ParameterizedTest
  @ValueSource(ints = {50, 200, 1000})
  void join(int partitions) throws Exception {
    Cluster.Result result =
        assertSpoolsToTheSameRows(Tpch.join("sf0.1"), Tpch.joinSession(partitions));
    assertTrue(Proxy.uploadedBytes(requests) > 10_000_000, "the tables were not shuffled");
    // A task that scans sends at least one page to each partition.
    assertTrue(cluster.largest(result, "totalPagesSent") >= partitions);
  }

  @Test
  void queryRetriesKeepTheOrderOfRows() throws Exception {
    assertSpoolsToTheSameRows(
        "SELECT o_orderkey, o_comment FROM orders ORDER BY o_comment, o_orderkey",
        Map.of("retry_policy", "QUERY"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"QUERY", "TASK"})
  void noRowIsSpooledInClearText(String policy) throws Exception {
    String secret = "the secret ingredient";
    StringBuffer stored = new StringBuffer();
    proxy.setGate(
        request -> {
          if (request.readsPages()) {
            stored.append(storedBytes());
          }
        });
    assertSpoolsToTheSameRows(
        "SELECT '" + secret + "' || o_comment FROM tiny.orders ORDER BY o_orderkey",
        Map.of("retry_policy", policy));
    assertTrue(stored.length() > 100_000, "the rows were not seen in the store");
    assertEquals(-1, stored.indexOf(secret));
  }

  @Test
  void lostDataFailsTheQueryWithItsCause() {
    proxy.setGate(
        request -> {
          if (request.readsPages()) {
            TestStore.minioObjects().forEach(File::delete);
          }
        });
    SQLException failure =
        assertThrows(
            SQLException.class,
            () -> cluster.query("SELECT count(DISTINCT s_name) FROM supplier", Map.of()));
    assertEquals(0x4456_0000, failure.getErrorCode(), failure.toString());
    assertTrue(failure.getMessage().contains("s3://"), failure.toString());
  }

  /** The bytes of all objects, a character for each, among MinIO's own. */
  private static String storedBytes() {
    StringBuilder all = new StringBuilder();
    for (File file : FileTree.files(TestStore.minioBucket())) {
      try {
        all.append(Files.readString(file.toPath(), StandardCharsets.ISO_8859_1));
      } catch (NoSuchFileException deleted) {
        // Its exchange has ended meanwhile.
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return all.toString();
  }

  private Cluster.Result assertSpoolsToTheSameRows(String sql, Map<String, String> session)
      throws Exception {
    List<String> expected = Tpch.answer(cluster, sql);
    assertFalse(expected.isEmpty());
    proxy.takeRequests();
    Cluster.Result result = cluster.query(sql, session);
    assertEquals(expected, result.rows());
    requests = proxy.takeRequests();
    assertTrue(requests.stream().anyMatch(request -> request.kind() == Kind.PUT));
    assertTrue(requests.stream().anyMatch(Request::readsPages));
    return result;
  }
}
