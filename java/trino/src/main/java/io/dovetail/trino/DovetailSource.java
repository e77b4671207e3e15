package io.dovetail.trino;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.airlift.slice.Slice;
import io.airlift.slice.Slices;
import io.dovetail.Batch;
import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.Reader;
import io.dovetail.ReaderStats;
import io.trino.spi.TrinoException;
import io.trino.spi.exchange.ExchangeSource;
import io.trino.spi.exchange.ExchangeSourceHandle;
import io.trino.spi.exchange.ExchangeSourceOutputSelector;
import io.trino.spi.metrics.Metrics;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Reads the pages of some handles, for all the drivers of one operator. It gathers handles and
 * gives them to one reader together, so that neighbouring partitions share their requests.
 */
final class DovetailSource implements ExchangeSource {
  /** Handles come one call at a time. If more may follow, reading starts after this long a lull. */
  private static final Duration LULL = Duration.ofMillis(100);

  private final Clients clients;

  // All guarded by this.
  private final Batch batch = new Batch(0, 1);
  private final List<SourceHandle> gathered = new ArrayList<>();
  private long gatheredBytes;
  private long lastGathered;
  private boolean noMoreHandles;
  private ExchangeSourceOutputSelector selector;
  private Reader reader;
  private Slice next;
  private TrinoException failure;
  private boolean closed;
  private Totals ofClosedReaders = new Totals(0, 0, 0);

  /** What blocked callers wait for; null if there are none. */
  private CompletableFuture<Void> change;

  private record Totals(long requests, long bytes, long waitNanos) {
    Totals plus(ReaderStats stats) {
      return new Totals(
          requests + stats.requests(), bytes + stats.storedBytes(), waitNanos + stats.waitNanos());
    }
  }

  DovetailSource(Clients clients) {
    this.clients = clients;
  }

  @Override
  public void addSourceHandles(List<ExchangeSourceHandle> handles) {
    synchronized (this) {
      if (closed || handles.isEmpty()) {
        return;
      }
      if (noMoreHandles) {
        throw new IllegalStateException("source handles were added after noMoreSourceHandles");
      }
      for (ExchangeSourceHandle handle : handles) {
        gathered.add((SourceHandle) handle);
        gatheredBytes += handle.getRetainedSizeInBytes();
      }
      lastGathered = System.nanoTime();
    }
    wake();
  }

  @Override
  public void noMoreSourceHandles() {
    synchronized (this) {
      noMoreHandles = true;
    }
    wake();
  }

  @Override
  public void setOutputSelector(ExchangeSourceOutputSelector newSelector) {
    synchronized (this) {
      if (selector != null && (selector.isFinal() || isStale(newSelector))) {
        return;
      }
      selector = newSelector;
    }
    wake();
  }

  private boolean isStale(ExchangeSourceOutputSelector newSelector) {
    return newSelector.getVersion() <= selector.getVersion();
  }

  @Override
  public synchronized CompletableFuture<Void> isBlocked() {
    advance();
    if (next != null || failure != null || isFinished()) {
      return NOT_BLOCKED;
    }
    if (change == null) {
      change = new CompletableFuture<>();
      if (reader != null) {
        Reader watched = reader;
        watched
            .ready()
            .whenCompleteAsync((unused, error) -> onReady(watched, error), Futures.BACKGROUND);
      } else if (canOpen()) {
        Futures.after(lullLeft()).thenRunAsync(this::wake, Futures.BACKGROUND);
      }
    }
    return Futures.view(change);
  }

  private void onReady(Reader watched, Throwable error) {
    synchronized (this) {
      if (error != null && reader == watched) {
        fail(error);
      }
    }
    wake();
  }

  private void wake() {
    CompletableFuture<Void> waiting;
    synchronized (this) {
      waiting = change;
      change = null;
    }
    if (waiting != null) {
      waiting.complete(null);
    }
  }

  @Override
  public synchronized boolean isFinished() {
    return closed
        || (noMoreHandles
            && gathered.isEmpty()
            && reader == null
            && next == null
            && failure == null);
  }

  @Override
  public synchronized Slice read() {
    advance();
    if (failure != null && !closed) {
      throw failure;
    }
    Slice page = next;
    next = null;
    return page;
  }

  /** Finds the next page, if that takes no waiting. A failure is kept for {@link #read}. */
  private void advance() {
    try {
      while (!closed && failure == null && next == null && (reader != null || open())) {
        switch (reader.read(batch, 0, NANOSECONDS)) {
          case RECORDS -> {
            next = Slices.wrappedBuffer(batch.data());
            batch.clear();
          }
          case END -> closeReader();
          case PENDING -> {
            return;
          }
        }
      }
    } catch (RuntimeException e) {
      fail(e);
    }
  }

  private boolean canOpen() {
    return !gathered.isEmpty() && selector != null && selector.isFinal();
  }

  private Duration lullLeft() {
    return LULL.minusNanos(System.nanoTime() - lastGathered);
  }

  private boolean open() {
    if (!canOpen() || !(noMoreHandles || lullLeft().isNegative())) {
      return false;
    }
    // A buffer has a source to itself.
    SourceHandle first = gathered.get(0);
    try (Client labelled = clients.of(first.exchange).labelled(Labels.of(first))) {
      reader =
          labelled.reader(
              gathered.stream().map(handle -> Selection.apply(selector, handle)).toList());
    }
    forgetHandles();
    return true;
  }

  private void forgetHandles() {
    gathered.clear();
    gatheredBytes = 0;
  }

  private void fail(Throwable error) {
    failure = Errors.translate("read spooled data", error);
    closeReader();
  }

  private void closeReader() {
    try (Reader closing = reader) {
      reader = null;
      if (closing != null) {
        ofClosedReaders = ofClosedReaders.plus(closing.stats());
      }
    } catch (DovetailException.Internal poisoned) {
      // Its failure has been reported, and it has no totals to give.
    }
  }

  @Override
  public synchronized long getMemoryUsage() {
    return gatheredBytes
        + (reader == null ? 0 : reader.memoryUsed())
        + (next == null ? 0 : next.getRetainedSize());
  }

  /** Overrides a method that Trino 434 does not have. */
  public synchronized Optional<Metrics> getMetrics() {
    Totals totals = reader == null ? ofClosedReaders : ofClosedReaders.plus(reader.stats());
    return Optional.of(
        Counts.of(
            Map.of(
                "requests", totals.requests(),
                "bytes", totals.bytes(),
                "waitMillis", totals.waitNanos() / 1_000_000)));
  }

  @Override
  public void close() {
    synchronized (this) {
      closed = true;
      next = null;
      forgetHandles();
      closeReader();
    }
    wake();
  }
}
