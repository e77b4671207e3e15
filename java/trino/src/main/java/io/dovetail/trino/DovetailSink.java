package io.dovetail.trino;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.airlift.slice.Slice;
import io.dovetail.Client;
import io.dovetail.Commit;
import io.dovetail.DovetailException;
import io.dovetail.Shuffle;
import io.dovetail.Writer;
import io.dovetail.WriterOptions;
import io.trino.spi.TrinoException;
import io.trino.spi.exchange.ExchangeSink;
import io.trino.spi.exchange.ExchangeSinkInstanceHandle;
import io.trino.spi.metrics.Metrics;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Writes one task attempt's pages as one object. Trino adds pages without asking first, so those
 * that the writer has no room for wait in a backlog, and the sink is blocked until that is empty.
 */
final class DovetailSink implements ExchangeSink {
  private record Page(int partition, Slice bytes) {}

  private final String name;
  private final RequestMeter meter;
  private final Writer writer;
  private final AtomicLong backlogBytes = new AtomicLong();
  private final AtomicLong pages = new AtomicLong();
  private final AtomicLong bytes = new AtomicLong();
  private final AtomicLong waitNanos = new AtomicLong();
  private volatile long spilledBytes;
  private volatile long peakMemory;

  /** Completes, always normally, when the backlog is empty: written, failed or aborted. */
  private volatile CompletableFuture<Void> drained = NOT_BLOCKED;

  // Guarded by this.
  private final Queue<Page> backlog = new ArrayDeque<>();
  private long blockedSince;
  private TrinoException failure;
  private boolean aborted;
  private CompletableFuture<Void> finished;
  private CompletableFuture<Void> removed;

  DovetailSink(Client client, SinkInstanceHandle handle) {
    name = handle.toString();
    try {
      meter = new RequestMeter(client);
    } catch (DovetailException e) {
      throw translate(e);
    }
    try (Client labelled = meter.client.labelled(Labels.of(handle))) {
      WriterOptions options = WriterOptions.DEFAULT.nonce(handle.nonce);
      writer =
          labelled.writer(Shuffle.fromBytes(handle.shuffle), handle.task, handle.attempt, options);
    } catch (DovetailException e) {
      meter.close();
      throw translate(e);
    }
  }

  @Override
  public boolean isHandleUpdateRequired() {
    return false;
  }

  @Override
  public void updateHandle(ExchangeSinkInstanceHandle handle) {}

  @Override
  public CompletableFuture<Void> isBlocked() {
    CompletableFuture<Void> current = drained;
    return current.isDone() ? NOT_BLOCKED : Futures.view(current);
  }

  @Override
  public void add(int partition, Slice slice) {
    Page page = new Page(partition, slice);
    synchronized (this) {
      if (aborted) {
        return;
      }
      if (failure != null) {
        throw failure;
      }
      if (finished != null) {
        throw new IllegalStateException("a page was added to " + name + " after it finished");
      }
      try {
        if (backlog.isEmpty() && offer(page)) {
          return;
        }
      } catch (DovetailException e) {
        failure = translate(e);
        throw failure;
      }
      backlog.add(page);
      backlogBytes.addAndGet(slice.getRetainedSize());
      if (backlog.size() > 1) {
        return;
      }
      drained = new CompletableFuture<>();
      blockedSince = System.nanoTime();
    }
    drainWhenReady();
  }

  private boolean offer(Page page) {
    Slice slice = page.bytes();
    int length = slice.length();
    if (!writer.write(
        page.partition(), slice.byteArray(), slice.byteArrayOffset(), length, 0, NANOSECONDS)) {
      return false;
    }
    pages.incrementAndGet();
    bytes.addAndGet(length);
    return true;
  }

  private void drainWhenReady() {
    writer.ready().whenCompleteAsync((unused, error) -> drain(error), Futures.BACKGROUND);
  }

  /** Runs once for each {@link #drainWhenReady}, and is alone in emptying the backlog. */
  private void drain(Throwable waitFailure) {
    CompletableFuture<Void> done = null;
    synchronized (this) {
      if (waitFailure != null) {
        failure = translate(waitFailure);
      }
      try {
        while (!aborted && failure == null && !backlog.isEmpty() && offer(backlog.peek())) {
          backlogBytes.addAndGet(-backlog.remove().bytes().getRetainedSize());
        }
      } catch (RuntimeException | Error e) {
        failure = translate(e);
      }
      if (aborted || failure != null || backlog.isEmpty()) {
        backlog.clear();
        backlogBytes.set(0);
        waitNanos.addAndGet(System.nanoTime() - blockedSince);
        done = drained;
      }
    }
    if (done == null) {
      drainWhenReady();
    } else {
      done.complete(null);
    }
  }

  @Override
  public long getMemoryUsage() {
    return writer.memoryUsed() + backlogBytes.get();
  }

  @Override
  public synchronized CompletableFuture<Void> finish() {
    if (finished == null) {
      finished = drained.thenComposeAsync(unused -> commit(), Futures.BACKGROUND);
    }
    return Futures.view(finished);
  }

  private CompletableFuture<Void> commit() {
    long start = System.nanoTime();
    return startCommit()
        .handle(
            (commit, error) -> {
              waitNanos.addAndGet(System.nanoTime() - start);
              if (error != null) {
                // Trino does not abort a sink that failed to finish.
                remove();
                throw translate(error);
              }
              spilledBytes = commit.spilledBytes();
              peakMemory = commit.peakMemory();
              release();
              return null;
            });
  }

  /** Once this has started, the writer alone decides between the commit and an abort. */
  private CompletableFuture<Commit> startCommit() {
    synchronized (this) {
      if (aborted) {
        return CompletableFuture.failedFuture(new CancellationException("it was aborted"));
      }
      if (failure != null) {
        return CompletableFuture.failedFuture(failure);
      }
    }
    return writer.commitAsync();
  }

  @Override
  public synchronized CompletableFuture<Void> abort() {
    aborted = true;
    return Futures.view(remove());
  }

  /** Removes what was uploaded, unless it was committed, and releases the writer. */
  private synchronized CompletableFuture<Void> remove() {
    if (removed == null) {
      removed = writer.abortAsync().whenComplete((unused, error) -> release());
    }
    return removed;
  }

  private void release() {
    meter.close();
    writer.close();
  }

  /** Overrides a method that Trino 434 does not have. */
  public Optional<Metrics> getMetrics() {
    return Optional.of(
        Counts.of(
            Map.of(
                "requests",
                meter.requests(),
                "pages",
                pages.get(),
                "bytes",
                bytes.get(),
                "spilledBytes",
                spilledBytes,
                "peakMemoryBytes",
                peakMemory,
                "waitMillis",
                waitNanos.get() / 1_000_000)));
  }

  private TrinoException translate(Throwable error) {
    return Errors.translate("write " + name, error);
  }
}
