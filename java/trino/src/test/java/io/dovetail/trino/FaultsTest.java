package io.dovetail.trino;

import static io.dovetail.testing.FileTree.files;
import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.MIB;
import static io.dovetail.trino.Support.assertContains;
import static io.dovetail.trino.Support.assertFails;
import static io.dovetail.trino.Support.awaitEmpty;
import static io.dovetail.trino.Support.page;
import static io.dovetail.trino.Support.pages;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.trino.Engine.Stage;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSource;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Lost and damaged data is an error, and a sink has one outcome. */
class FaultsTest extends OnFolder {
  @Test
  void aDeletedObjectFailsTheRead() {
    Stage stage = engine.stage(1).run(0, 0, pages("a")).run(1, 0, pages("b"));
    ExchangeSource source = stage.source();
    File object = files(root).get(0);
    assertTrue(object.delete());
    assertContains(assertReadFails("DOVETAIL_DATA_LOST", source), object.getName());
  }

  @Test
  void anObjectDeletedBeforeItsIndexIsReadFailsTheHandles() {
    Stage stage = engine.stage(1);
    stage.sink(0, 0).finish().join();
    File object = files(root).get(0);
    assertTrue(object.delete());
    stage.reportFinished(0, 0);
    String message = assertFails("DOVETAIL_DATA_LOST", stage::handles);
    assertContains(message, object.getName());
    assertContains(message, "the root folder is not shared between the nodes");
  }

  @Test
  void theHandlesOfAClosedExchangeNeverReadAsEmpty() {
    Stage stage = engine.stage(1).run(0, 0, pages("a"));
    ExchangeSource source = stage.source();
    stage.exchange.close();
    awaitEmpty(root);
    assertReadFails("DOVETAIL_DATA_LOST", source);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aFlippedBitOrACutFailsTheRead(boolean cut) throws IOException {
    ExchangeSource source = engine.stage(1).run(0, 0, List.of(page(1, 10_000))).source();
    File object = files(root).get(0);
    try (RandomAccessFile file = new RandomAccessFile(object, "rw")) {
      file.seek(5000);
      int original = file.read();
      if (cut) {
        file.setLength(5000);
      } else {
        file.seek(5000);
        file.write(original ^ 1);
      }
    }
    assertContains(assertReadFails("DOVETAIL_DATA_CORRUPT", source), object.getName());
  }

  private static String assertReadFails(String errorName, ExchangeSource source) {
    try (source) {
      assertFails(errorName, () -> Engine.drain(source, page -> {}));
      assertFalse(source.isFinished());
      assertTrue(source.isBlocked().isDone());
      return assertFails(errorName, source::read);
    }
  }

  @Test
  void aRefusedPageFailsTheSink() {
    ExchangeSink sink = engine.stage(2).sink(0, 0);
    sink.add(0, page(1, 10));
    assertContains(
        assertFails("GENERIC_INTERNAL_ERROR", () -> sink.add(2, page(1, 10))), "partition 2");
    assertFails("GENERIC_INTERNAL_ERROR", () -> sink.finish().join());
    Await.until("the sink's memory is free", () -> sink.getMemoryUsage() == 0);
    assertEquals(List.of(), files(root));
  }

  @Test
  void anAbortedSinkIgnoresPagesAndLeavesNothing() {
    ExchangeSink sink = engine.stage(1).sink(0, 0);
    IntStream.range(0, 80).forEach(i -> sink.add(0, page(i, MIB)));
    sink.abort().join();
    sink.add(0, page(1, 10));
    sink.isBlocked().join();
    assertEquals(0, sink.getMemoryUsage());
    assertEquals(List.of(), files(root));
  }

  @Test
  void anAbortAfterTheFinishKeepsTheOutput() {
    Stage stage = engine.stage(1);
    ExchangeSink sink = stage.sink(0, 0);
    sink.add(0, pages("kept").get(0));
    sink.finish().join();
    sink.abort().join();
    stage.reportFinished(0, 0);
    assertEquals(pages("kept"), readAll(stage.source()));
  }
}
