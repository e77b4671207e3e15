package io.dovetail.trino;

import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.MIB;
import static io.dovetail.trino.Support.assertContains;
import static io.dovetail.trino.Support.assertFails;
import static io.dovetail.trino.Support.metric;
import static io.dovetail.trino.Support.page;
import static io.dovetail.trino.Support.pages;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.S3Server;
import io.dovetail.trino.Engine.Stage;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSource;
import io.trino.spi.metrics.Metrics;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What the plugin asks of the store, and what it does when the store refuses. */
class RequestsTest extends OnS3 {
  @Test
  void aTaskCostsOnePutAndTwoGetsWhateverThePartitions() {
    Stage stage = engine.stage(1000);
    for (int task = 0; task < 3; task++) {
      ExchangeSink sink = stage.sink(task, 0);
      IntStream.range(0, 1000).forEach(partition -> sink.add(partition, page(partition, 200)));
      sink.finish().join();
      stage.reportFinished(task, 0);
      Metrics metrics = ((DovetailSink) sink).getMetrics().orElseThrow();
      assertEquals(1, metric(metrics, "requests"));
      assertEquals(1000, metric(metrics, "pages"));
      assertEquals(200_000, metric(metrics, "bytes"));
    }
    ExchangeSource source = stage.source();
    assertEquals(3000, readAll(source).size());
    assertEquals(3, store.count("put"));
    assertEquals(6, store.count("get"));
    assertEquals(9, store.count("requests"));

    Metrics ofSource = ((DovetailSource) source).getMetrics().orElseThrow();
    Metrics ofExchange = ((DovetailExchange) stage.exchange).getMetrics();
    assertEquals(3, metric(ofSource, "requests"));
    assertEquals(3, metric(ofExchange, "objects"));
    assertEquals(1000, metric(ofExchange, "handles"));
    assertEquals(metric(ofExchange, "bytes"), metric(ofSource, "bytes"));

    stage.exchange.close();
    store.awaitEmpty();
    assertEquals(1, store.count("list"));
    assertEquals(1, store.count("bulk-delete"));
  }

  @Test
  void smallObjectsTravelInHandlesUntilTheExchangeHoldsItsShare() {
    restartWith(Map.of("inline.size", "512KiB"));
    for (int tasks : new int[] {3, 40}) {
      Stage stage = engine.stage(4);
      for (int task = 0; task < tasks; task++) {
        stage.run(task, 0, List.of(page(task, 400_000)));
      }
      ExchangeSource source = stage.source();
      assertEquals(tasks, readAll(source).size());
      long requests = metric(((DovetailSource) source).getMetrics().orElseThrow(), "requests");
      assertTrue(tasks == 3 ? requests == 0 : requests >= 19 && requests < 40, "" + requests);
    }
  }

  @Test
  void handlesAreSmallAndHoldNoSecret() {
    String key = "an encryption key, 32 bytes long";
    restartWith(Map.of("encryption.key", HexFormat.of().formatHex(key.getBytes(UTF_8))));
    Stage stage = engine.stage(1000);
    for (int task = 0; task < 10; task++) {
      stage.run(task, 0, List.of(page(task, 100_000)));
    }
    var sink = (SinkInstanceHandle) stage.instantiate(10, 0);
    var source = (SourceHandle) stage.handles().get(0);
    assertTrue(source.plan.length < 10 * 100, source.plan.length + " bytes for 10 tasks");

    String sent =
        Engine.json(List.of(sink, source))
            + new String(sink.shuffle, UTF_8)
            + new String(source.plan, UTF_8);
    for (String secret : List.of(S3Server.ACCESS_KEY, S3Server.SECRET_KEY, key)) {
      assertFalse(sent.contains(secret), secret);
    }
  }

  @Test
  void wrongCredentialsStopTheStart() {
    Map<String, String> settings = Map.of("check-on-start", "true", "s3.secret-key", "hunter2");
    String message = assertFails("CONFIGURATION_INVALID", () -> newEngine(settings));
    assertContains(message, "s3://shuffle/trino");
    assertFalse(message.contains("hunter2"), message);
  }

  @ParameterizedTest
  @CsvSource({
    "status=403:AccessDenied, DOVETAIL_ACCESS_DENIED",
    "slow-down, DOVETAIL_STORE_UNAVAILABLE"
  })
  void aFailedUploadFailsTheFinishAndCleansUp(String fault, String errorName) {
    restartWith(Map.of("retry.timeout", "100ms"));
    store.fault(fault + " on=part");
    ExchangeSink sink = engine.stage(1).sink(0, 0);
    assertFails(
        errorName,
        () -> {
          IntStream.range(0, 20).forEach(i -> sink.add(0, page(i, MIB)));
          sink.finish().join();
        });
    store.awaitEmpty();
  }

  @Test
  void anIndexThatWasUnavailableIsReadAgainAtTheEnd() {
    restartWith(Map.of("retry.timeout", "0s"));
    store.fault("slow-down on=get count=1");
    Stage stage = engine.stage(1).run(0, 0, pages("a"));
    assertEquals(pages("a"), readAll(stage.source()));
    assertEquals(1, store.count("faulted"));
  }

  @Test
  void aFailedDeleteIsTriedAgain() {
    Stage stage = engine.stage(1).run(0, 0, pages("a"));
    store.fault("status=403:AccessDenied on=list count=1");
    stage.exchange.close();
    store.awaitEmpty();
    assertEquals(1, store.count("faulted"));
  }
}
