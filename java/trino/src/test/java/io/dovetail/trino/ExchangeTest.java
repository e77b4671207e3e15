package io.dovetail.trino;

import static io.dovetail.testing.FileTree.files;
import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.MIB;
import static io.dovetail.trino.Support.assertSamePages;
import static io.dovetail.trino.Support.awaitEmpty;
import static io.dovetail.trino.Support.metric;
import static io.dovetail.trino.Support.page;
import static io.dovetail.trino.Support.pages;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.airlift.slice.Slice;
import io.dovetail.testing.Await;
import io.dovetail.trino.Engine.Stage;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSource;
import io.trino.spi.exchange.ExchangeSourceHandle;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What goes into the sinks comes out of the sources, and closing leaves nothing. */
class ExchangeTest extends OnFolder {
  @ParameterizedTest
  @ValueSource(ints = {1, 50, 1000})
  void eachPartitionGetsItsOwnPages(int partitions) {
    Random random = new Random(partitions);
    Stage stage = engine.stage(partitions);
    Map<Integer, List<Slice>> expected = new HashMap<>();
    for (int task = 0; task < 3; task++) {
      ExchangeSink sink = stage.sink(task, 0);
      for (int i = 0; i < 600; i++) {
        int partition = random.nextInt(partitions);
        Slice page = page(random.nextLong(), random.nextInt(1 << random.nextInt(17)));
        sink.add(partition, page);
        expected.computeIfAbsent(partition, unused -> new ArrayList<>()).add(page);
      }
      sink.finish().join();
      assertEquals(0, sink.getMemoryUsage());
      stage.reportFinished(task, 0);
    }
    assertEquals(3, files(root).size());

    var handles = stage.handlesByPartition();
    assertEquals(expected.keySet(), handles.keySet());
    handles.forEach(
        (partition, own) ->
            assertSamePages(
                expected.get(partition), readAll(engine.source(stage.selector(), own))));
    stage.exchange.close();
    stage.exchange.close();
    awaitEmpty(root);
  }

  @Test
  void anExchangeWithNoPagesHasNoHandles() {
    for (Stage stage : List.of(engine.stage(4), engine.stage(4).run(0, 0, List.of()))) {
      assertEquals(List.of(), stage.handles());
      assertEquals(List.of(), readAll(stage.source()));
    }
  }

  @Test
  void theFirstAttemptToFinishWinsAndAllAreDeleted() {
    Stage stage = engine.stage(1).run(0, 1, pages("first")).run(0, 0, pages("second"));
    stage.sink(0, 2).abort().join();
    stage.reportFinished(0, 2);
    assertEquals(pages("first"), readAll(stage.source()));
    assertEquals(2, files(root).size());
    stage.exchange.close();
    awaitEmpty(root);
  }

  @Test
  void anAttemptThatCommitsAfterTheCloseIsDeleted() {
    Stage stage = engine.stage(1).run(0, 1, pages("winner"));
    ExchangeSink straggler = stage.sink(0, 0);
    straggler.add(0, page(1, 100));
    stage.exchange.close();
    awaitEmpty(root);
    straggler.finish().join();
    awaitEmpty(root);
  }

  @Test
  void closingOneExchangeSparesAnotherOfTheSameQuery() {
    Stage closed = engine.stage(1).run(0, 0, pages("closed"));
    Stage open = engine.stage(1).run(0, 0, pages("open"));
    closed.exchange.close();
    Await.until("one object is left", () -> files(root).size() == 1);
    assertEquals(pages("open"), readAll(open.source()));
  }

  @Test
  void aLargePartitionIsCutIntoHandlesThatStandAlone() {
    List<Slice> pages = largePages();
    Stage stage = engine.stage(1).run(0, 0, pages);
    List<Slice> read = new ArrayList<>();
    assertEquals(3, stage.handles().size());
    for (ExchangeSourceHandle handle : stage.handles()) {
      List<Slice> own = readAll(engine.source(stage.selector(), List.of(handle)));
      long bytes = own.stream().mapToLong(Slice::length).sum();
      assertEquals(bytes, handle.getDataSizeInBytes(), bytes / 100.0);
      assertTrue(handle.getDataSizeInBytes() <= DovetailExchange.HANDLE_BYTES);
      read.addAll(own);
    }
    assertSamePages(pages, read);
  }

  @Test
  void anOrderedPartitionStaysWholeAndInOrder() {
    List<Slice> pages = largePages();
    Stage stage = engine.orderedStage(1).run(0, 0, pages);
    assertEquals(1, stage.handles().size());
    assertEquals(pages, readAll(stage.source()));
  }

  /** More than a sink may hold, so that some of them wait in its backlog. */
  private static List<Slice> largePages() {
    return IntStream.range(0, 80).mapToObj(i -> page(i, MIB / 2 + i * 12_000)).toList();
  }

  @Test
  void aSinkWithAThousandPartitionsHoldsAtMost64Megabytes() {
    ExchangeSink sink = engine.stage(1000).sink(0, 0);
    Slice page = page(1, 32_000);
    for (int i = 0; i < 4000; i++) {
      sink.isBlocked().join();
      sink.add(i % 1000, page);
      assertTrue(sink.getMemoryUsage() <= 64_000_000, "it holds " + sink.getMemoryUsage());
    }
    sink.finish().join();
    long peak = metric(((DovetailSink) sink).getMetrics().orElseThrow(), "peakMemoryBytes");
    assertTrue(peak > 0 && peak <= 64_000_000, "it held " + peak);
  }

  @Test
  void manySourcesReadOneBroadcast() {
    Stage stage = engine.stage(1).run(0, 0, pages("a", "b")).run(1, 0, pages("c"));
    for (ExchangeSource source : List.of(stage.source(), stage.source(), stage.source())) {
      assertSamePages(pages("a", "b", "c"), readAll(source));
    }
  }

  @Test
  void driversShareASinkAndASource() {
    Stage stage = engine.stage(7);
    List<Slice> pages = IntStream.range(0, 2000).mapToObj(i -> page(i, i * 37)).toList();
    ExchangeSink sink = stage.sink(0, 0);
    onFourThreads(
        driver -> {
          for (int i = driver; i < pages.size(); i += 4) {
            sink.add(i % 7, pages.get(i));
          }
        });
    sink.finish().join();
    stage.reportFinished(0, 0);

    List<Slice> read = Collections.synchronizedList(new ArrayList<>());
    try (ExchangeSource source = stage.source()) {
      onFourThreads(driver -> Engine.drain(source, read::add));
    }
    assertSamePages(pages, read);
  }

  private static void onFourThreads(IntConsumer work) {
    IntStream.range(0, 4)
        .mapToObj(i -> CompletableFuture.runAsync(() -> work.accept(i), Futures.BACKGROUND))
        .toList()
        .forEach(CompletableFuture::join);
  }

  @Test
  void cancellingOneRequestForHandlesSparesTheNext() {
    Stage stage = engine.stage(1).run(0, 0, pages("page"));
    assertTrue(stage.exchange.getSourceHandles().getNextBatch().cancel(true));
    assertEquals(pages("page"), readAll(stage.source()));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void pagesAreInClearTextOnlyWithoutAKey(boolean encrypted) throws IOException {
    Map<String, String> settings = new HashMap<>(Map.of("root", root.toString()));
    if (encrypted) {
      settings.put("encryption.key", "5a".repeat(32));
    }
    String row = "a private row ".repeat(20);
    try (Engine own = new Engine(settings)) {
      Stage stage = own.orderedStage(1).run(0, 0, pages(row));
      String stored = Files.readString(files(root).get(0).toPath(), StandardCharsets.ISO_8859_1);
      assertEquals(!encrypted, stored.contains(row));
      assertEquals(pages(row), readAll(stage.source()));
    }
  }
}
