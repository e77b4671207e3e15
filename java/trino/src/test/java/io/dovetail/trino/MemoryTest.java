package io.dovetail.trino;

import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.MIB;
import static io.dovetail.trino.Support.page;
import static io.dovetail.trino.Support.pages;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.airlift.slice.Slice;
import io.dovetail.trino.Engine.Stage;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSource;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Memory does not grow with partitions or part size, and the sinks report what they hold. */
class MemoryTest extends OnS3 {
  private static final int PARTITIONS = 1000;

  /** Threads, compiled code, socket buffers, and what the allocator keeps. */
  private static final long UNREPORTED_BYTES = 64 * MIB;

  @Test
  void eightSinksWithLargePartsAndOneHugePage() throws IOException {
    restartWith(Map.of("upload.part-size", "64MiB"));
    assertEquals(pages("warm"), readAll(engine.stage(1).run(0, 0, pages("warm")).source()));
    Slice huge = page(0, 40_000_000);
    Slice small = page(1, 30_000);
    long residentBefore = status("VmRSS");

    Stage stage = engine.stage(PARTITIONS);
    List<ExchangeSink> sinks = IntStream.range(0, 8).mapToObj(task -> stage.sink(task, 0)).toList();
    long reported = 0;
    for (int partition = 0; partition < PARTITIONS; partition++) {
      for (ExchangeSink sink : sinks) {
        sink.isBlocked().join();
        sink.add(partition, small);
      }
      reported = Math.max(reported, usage(sinks));
    }
    long resident = status("VmHWM") - residentBefore;
    String both = "reported " + reported + ", resident " + resident;
    assertTrue(resident <= reported + UNREPORTED_BYTES, both);
    assertTrue(reported <= resident + UNREPORTED_BYTES, both);

    sinks.get(0).add(7, huge);
    sinks.stream().map(ExchangeSink::finish).toList().forEach(CompletableFuture::join);
    long peak = status("VmHWM") - residentBefore;
    assertTrue(peak <= 256 * MIB + huge.length() + UNREPORTED_BYTES, "resident " + peak);
    assertEquals(0, usage(sinks));

    IntStream.range(0, 8).forEach(task -> stage.reportFinished(task, 0));
    Map<Slice, Integer> counts = new TreeMap<>();
    try (ExchangeSource source = stage.source()) {
      Engine.drain(source, page -> counts.merge(page, 1, Integer::sum));
    }
    assertEquals(Map.of(huge, 1, small, 8 * PARTITIONS), counts);
  }

  private static long usage(List<ExchangeSink> sinks) {
    return sinks.stream().mapToLong(ExchangeSink::getMemoryUsage).sum();
  }

  private static long status(String field) throws IOException {
    return Files.readAllLines(Path.of("/proc/self/status")).stream()
        .filter(line -> line.startsWith(field))
        .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
        .sum();
  }
}
