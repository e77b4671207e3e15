package io.dovetail.trino;

import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.assertContains;
import static io.dovetail.trino.Support.assertFails;
import static io.dovetail.trino.Support.assertSamePages;
import static io.dovetail.trino.Support.page;
import static io.dovetail.trino.Support.pages;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.airlift.slice.Slice;
import io.dovetail.trino.Engine.Stage;
import io.trino.spi.exchange.ExchangeId;
import io.trino.spi.exchange.ExchangeSource;
import io.trino.spi.exchange.ExchangeSourceOutputSelector;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Handles and selectors may reach a source in any order. */
class SourceTest extends OnFolder {
  @Test
  void oneSourceReadsManyExchanges() {
    Stage first = engine.stage(1).run(0, 0, pages("a"));
    Stage second = engine.stage(3).run(0, 2, pages("b")).run(1, 0, pages("c"));
    var handles = Stream.concat(first.handles().stream(), second.handles().stream()).toList();
    assertSamePages(
        pages("a", "b", "c"),
        readAll(engine.source(first.selector().merge(second.selector()), handles)));
  }

  @Test
  void anExcludedTaskIsLeftOut() {
    Stage stage = engine.stage(1).run(0, 0, pages("a")).run(1, 0, pages("b"));
    ExchangeId id = stage.exchange.getId();
    var one = select(id, 2).exclude(id, 0).include(id, 1, 0).setFinal().build();
    var none = select(id, 2).exclude(id, 0).exclude(id, 1).setFinal().build();
    assertEquals(pages("b"), readAll(engine.source(one, stage.handles())));
    assertEquals(pages(), readAll(engine.source(none, stage.handles())));
  }

  @Test
  void selectingAnUnpublishedAttemptFailsRatherThanLosingRows() {
    Stage stage = engine.stage(1).run(0, 0, pages("a")).run(0, 1, pages("b"));
    ExchangeId id = stage.exchange.getId();
    var selector = select(id, 1).include(id, 0, 1).setFinal().build();
    try (ExchangeSource source = engine.source(selector, stage.handles())) {
      assertContains(assertFails("DOVETAIL_DATA_LOST", source::read), "attempt 1 of task 0");
    }
  }

  @Test
  void nothingIsReadBeforeTheFinalSelectorAndALateOldOneIsIgnored() {
    Stage stage = engine.stage(1).run(0, 0, pages("a"));
    ExchangeId id = stage.exchange.getId();
    var builder = select(id, 1);
    var early = builder.build();
    var last = builder.include(id, 0, 0).setFinal().build();

    ExchangeSource source = engine.source(early, stage.handles());
    assertNull(source.read());
    assertFalse(source.isFinished());
    CompletableFuture<Void> blocked = source.isBlocked();
    assertFalse(blocked.isDone());
    source.setOutputSelector(last);
    source.setOutputSelector(early);
    blocked.join();
    assertEquals(pages("a"), readAll(source));
  }

  @Test
  void handlesAreReadWhileMoreMayCome() {
    Stage first = engine.stage(1).run(0, 0, pages("a"));
    Stage second = engine.stage(1).run(0, 0, pages("b"));
    ExchangeSource source = engine.worker.createSource();
    source.setOutputSelector(first.selector().merge(second.selector()));
    source.addSourceHandles(first.handles());
    Slice page;
    do {
      source.isBlocked().join();
      page = source.read();
    } while (page == null);
    assertEquals("a", page.toStringUtf8());
    assertFalse(source.isFinished());

    source.addSourceHandles(second.handles());
    source.noMoreSourceHandles();
    source.noMoreSourceHandles();
    assertEquals(pages("b"), readAll(source));
  }

  @Test
  void eachCallerHasItsOwnFutureAndClosingWakesThem() {
    ExchangeSource source = engine.worker.createSource();
    CompletableFuture<Void> kept = source.isBlocked();
    assertTrue(source.isBlocked().cancel(true));
    assertFalse(kept.isDone());
    source.close();
    kept.join();
    assertTrue(source.isFinished());
    assertEquals(0, source.getMemoryUsage());
  }

  private static ExchangeSourceOutputSelector.Builder select(ExchangeId id, int tasks) {
    return ExchangeSourceOutputSelector.builder(Set.of(id)).setPartitionCount(id, tasks);
  }
}
