package io.dovetail.trino;

import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.MIB;
import static io.dovetail.trino.Support.metric;
import static io.dovetail.trino.Support.page;
import static io.dovetail.trino.Support.pages;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Timeout.ThreadMode.SEPARATE_THREAD;

import io.airlift.slice.Slice;
import io.dovetail.testing.Await;
import io.dovetail.trino.Engine.Stage;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSource;
import io.trino.spi.exchange.ExchangeSourceHandle;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** No SPI call waits for the store. */
class WaitingTest extends OnS3 {
  /** The store holds its replies during each call, so a call that waited for one would hang. */
  @Test
  @Timeout(value = 4, unit = MINUTES, threadMode = SEPARATE_THREAD)
  void everyCallReturnsBeforeTheStoreAnswers() {
    restartWith(Map.of("request.timeout", "1h", "retry.timeout", "1h"));
    store.fault("hold");
    Stage stage = engine.stage(1);
    ExchangeSink sink = stage.sink(0, 0);
    ExchangeSink loser = stage.sink(0, 1);
    sink.add(0, pages("a").get(0));
    loser.add(0, pages("b").get(0));
    CompletableFuture<Void> finished = sink.finish();
    loser.finish();
    Await.until("both uploads are held", () -> store.count("held") == 2);
    assertFalse(loser.abort().isDone());
    sink.getMemoryUsage();
    assertFalse(finished.isDone());
    answerUntil(() -> finished.thenCompose(unused -> loser.abort()).join());

    stage.reportFinished(0, 0);
    stage.exchange.allRequiredSinksFinished();
    var batch = stage.exchange.getSourceHandles().getNextBatch();
    store.awaitHeld();
    assertFalse(batch.isDone());
    List<ExchangeSourceHandle> handles = answerUntil(batch::join).handles();

    ExchangeSource source = engine.source(stage.selector(), handles);
    ExchangeSource abandoned = engine.source(stage.selector(), handles);
    assertNull(source.read());
    assertNull(abandoned.read());
    assertFalse(source.isBlocked().isDone());
    assertFalse(source.isFinished());
    source.getMemoryUsage();
    abandoned.close();
    Await.until("the wait is counted", () -> source.read() == null && waitMillis(source) > 0);
    assertEquals(pages("a"), answerUntil(() -> readAll(source)));

    stage.exchange.close();
    store.awaitHeld();
    store.clear();
    store.awaitEmpty();
  }

  /** Lets the store answer until {@code result} has come, and then holds its replies again. */
  private <T> T answerUntil(Supplier<T> result) {
    store.clear();
    T value = result.get();
    Await.until("no request is held", () -> store.count("held") == 0);
    store.fault("hold");
    return value;
  }

  private static long waitMillis(ExchangeSource source) {
    return metric(((DovetailSource) source).getMetrics().orElseThrow(), "waitMillis");
  }

  @Test
  void aSilentStoreBlocksTheSinkThroughItsFutureAlone() {
    restartWith(Map.of("writer.memory", "16MiB"));
    store.fault("hold");
    Stage stage = engine.orderedStage(1);
    ExchangeSink sink = stage.sink(0, 0);
    List<Slice> pages = IntStream.range(0, 40).mapToObj(i -> page(i, MIB)).toList();
    pages.forEach(page -> sink.add(0, page));
    store.awaitHeld();
    assertTrue(sink.isBlocked().cancel(true));
    CompletableFuture<Void> blocked = sink.isBlocked();
    CompletableFuture<String> thread = blocked.thenApply(v -> Thread.currentThread().getName());
    CompletableFuture<Void> finished = sink.finish();
    assertFalse(blocked.isDone());
    assertFalse(finished.isDone());
    assertTrue(sink.getMemoryUsage() >= 40 * MIB, "it reports " + sink.getMemoryUsage());

    store.clear();
    assertEquals("dovetail-exchange", thread.join());
    finished.join();
    stage.reportFinished(0, 0);
    assertEquals(pages, readAll(stage.source()));
  }
}
