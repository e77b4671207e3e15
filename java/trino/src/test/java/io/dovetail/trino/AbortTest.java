package io.dovetail.trino;

import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.MIB;
import static io.dovetail.trino.Support.assertSamePages;
import static io.dovetail.trino.Support.page;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.airlift.slice.Slice;
import io.dovetail.trino.Engine.Stage;
import io.trino.spi.exchange.ExchangeSink;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** However finish and abort meet, the sink has one outcome, and the store agrees with it. */
class AbortTest extends OnS3 {
  @Test
  void anAbortWhileTheLastReplyIsHeldRemovesTheObject() {
    store.fault("hold on=put");
    ExchangeSink sink = engine.stage(1).sink(0, 0);
    sink.add(0, page(1, 100));
    CompletableFuture<Void> finished = sink.finish();
    store.awaitHeld();
    assertEquals(1, store.keys().size());
    CompletableFuture<Void> aborted = sink.abort();
    store.clear();
    aborted.join();
    assertThrows(RuntimeException.class, finished::join);
    assertEquals(List.of(), store.keys());
  }

  @Test
  void anAbortEndsAFinishThatWaitsForItsBacklog() {
    restartWith(Map.of("writer.memory", "8MiB"));
    store.fault("hold on=part");
    ExchangeSink sink = engine.stage(1).sink(0, 0);
    IntStream.range(0, 30).forEach(i -> sink.add(0, page(i, MIB)));
    CompletableFuture<Void> finished = sink.finish();
    store.awaitHeld();
    CompletableFuture<Void> aborted = sink.abort();
    assertThrows(RuntimeException.class, finished::join);
    store.clear();
    aborted.join();
    store.awaitEmpty();
  }

  @Test
  void aThousandInterleavings() {
    Random random = new Random(6);
    Stage stage = engine.stage(1);
    List<Slice> committed = new ArrayList<>();
    // It follows the moment of the commit, so that both outcomes occur on any machine.
    double pauseNanos = 1e6;
    for (int task = 0; task < 1000; task++) {
      ExchangeSink sink = stage.sink(task, 0);
      Slice page = page(task, 100);
      sink.add(0, page);
      boolean hold = random.nextBoolean();
      if (hold) {
        store.fault("hold on=put");
      }
      CompletableFuture<Boolean> finished = sink.finish().handle((v, error) -> error == null);
      long pause = (long) (2 * pauseNanos * random.nextDouble());
      var aborted =
          CompletableFuture.runAsync(() -> LockSupport.parkNanos(pause), Futures.BACKGROUND)
              .thenCompose(v -> sink.abort());
      if (hold) {
        LockSupport.parkNanos((long) (pauseNanos * random.nextDouble()));
        store.clear();
      }
      aborted.join();
      if (finished.join()) {
        committed.add(page);
        stage.reportFinished(task, 0);
      }
      pauseNanos *= finished.join() ? 0.9 : 1.05;
    }

    assertTrue(committed.size() > 100 && committed.size() < 900, committed.size() + " committed");
    assertEquals(committed.size(), store.keys().size());
    assertSamePages(committed, readAll(stage.source()));
    stage.exchange.close();
    store.awaitEmpty();
  }
}
