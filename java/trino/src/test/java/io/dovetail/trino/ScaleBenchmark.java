package io.dovetail.trino;

import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.page;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.airlift.slice.Slice;
import io.dovetail.trino.Engine.Stage;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSourceHandle;
import io.trino.spi.exchange.ExchangeSourceOutputSelector;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Counts the requests of 1,000 tasks that each write a small page to 1,000 partitions. */
class ScaleBenchmark extends OnS3 {
  private static final int TASKS = 1000;
  private static final int PARTITIONS = 1000;
  private static final int PAGE_BYTES = 200;

  /** With a task for each partition and no sharing, all of them would take a million requests. */
  private static final int SAMPLE = 10;

  private List<ExchangeSourceHandle> handles;
  private ExchangeSourceOutputSelector selector;

  @Test
  @Timeout(1800)
  void run() {
    Stage stage = engine.stage(PARTITIONS);
    List<Slice> pages = IntStream.range(0, PARTITIONS).mapToObj(i -> page(i, PAGE_BYTES)).toList();
    for (int task = 0; task < TASKS; task++) {
      ExchangeSink sink = stage.sink(task, 0);
      IntStream.range(0, PARTITIONS).forEach(i -> sink.add(i, pages.get(i)));
      sink.finish().join();
      stage.reportFinished(task, 0);
    }
    handles = stage.handles();
    selector = stage.selector();
    System.out.printf(
        "Writing and planning: %d PUT, %d GET, %d handles of %.1f MB in all%n",
        store.count("put"),
        store.count("get"),
        handles.size(),
        handles.stream().mapToLong(handle -> ((SourceHandle) handle).plan.length).sum() / 1e6);

    System.out.println("partitions  per task  read.share     GET");
    for (boolean share : List.of(false, true)) {
      read(pages, PARTITIONS, 250, share);
      read(pages, SAMPLE, 1, share);
    }
  }

  /** Reads the first partitions on a new worker, with tasks that run one after another. */
  private void read(List<Slice> pages, int partitions, int perTask, boolean share) {
    long before = store.count("get");
    try (Engine reader = newEngine(Map.of("read.share", String.valueOf(share)))) {
      for (int first = 0; first < partitions; first += perTask) {
        List<Slice> read =
            readAll(reader.source(selector, handles.subList(first, first + perTask)));
        assertEquals(TASKS * perTask, read.size());
        assertEquals(TASKS * checksum(pages.subList(first, first + perTask)), checksum(read));
      }
    }
    System.out.printf(
        "%10d  %8d  %10s  %6d%n", partitions, perTask, share, store.count("get") - before);
  }

  private static long checksum(List<Slice> pages) {
    return pages.stream().mapToLong(Slice::hashCode).sum();
  }
}
