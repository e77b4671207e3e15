package io.dovetail.trino;

import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.MIB;
import static io.dovetail.trino.Support.await;
import static io.dovetail.trino.Support.metric;
import static io.dovetail.trino.Support.page;
import static io.dovetail.trino.Support.pages;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.airlift.slice.Slice;
import io.dovetail.trino.Engine.Stage;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSource;
import io.trino.spi.exchange.ExchangeSourceHandle;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** No SPI call waits for the store. */
class WaitingTest extends OnS3 {
  private static final Duration DELAY = Duration.ofSeconds(2);

  @Test
  void everyCallReturnsBeforeASlowStoreAnswers() {
    store.fault("delay=" + DELAY.toMillis());
    Stage stage = promptly(() -> engine.stage(1));
    ExchangeSink sink = promptly(() -> stage.sink(0, 0));
    ExchangeSink loser = promptly(() -> stage.sink(0, 1));
    promptly(() -> sink.add(0, pages("a").get(0)));
    promptly(() -> loser.add(0, pages("b").get(0)));
    CompletableFuture<Void> finished = promptly(sink::finish);
    promptly(loser::finish);
    await("both uploads have started", () -> store.count("put") == 2);
    promptly(loser::abort);
    promptly(sink::getMemoryUsage);
    finished.join();

    promptly(() -> stage.reportFinished(0, 0));
    promptly(stage.exchange::allRequiredSinksFinished);
    var batch = promptly(() -> stage.exchange.getSourceHandles().getNextBatch());
    List<ExchangeSourceHandle> handles = batch.join().handles();

    ExchangeSource source = promptly(() -> engine.source(stage.selector(), handles));
    ExchangeSource abandoned = promptly(() -> engine.source(stage.selector(), handles));
    assertNull(promptly(source::read));
    assertNull(promptly(abandoned::read));
    promptly(source::isBlocked);
    promptly(source::isFinished);
    promptly(source::getMemoryUsage);
    promptly(abandoned::close);
    assertEquals(pages("a"), readAll(source));
    assertTrue(metric(((DovetailSource) source).getMetrics().orElseThrow(), "waitMillis") > 0);

    promptly(stage.exchange::close);
    store.awaitEmpty();
  }

  /** A call that made a request and waited for it would take the whole delay. */
  private static <T> T promptly(Supplier<T> call) {
    long start = System.nanoTime();
    T result = call.get();
    assertTrue(System.nanoTime() - start < DELAY.toNanos(), "the call waited");
    return result;
  }

  private static void promptly(Runnable call) {
    promptly(
        () -> {
          call.run();
          return null;
        });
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
