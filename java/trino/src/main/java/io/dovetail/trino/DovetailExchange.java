package io.dovetail.trino;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.Location;
import io.dovetail.PartitionSize;
import io.dovetail.Plan;
import io.dovetail.Reaper;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import io.trino.spi.exchange.Exchange;
import io.trino.spi.exchange.ExchangeId;
import io.trino.spi.exchange.ExchangeSinkHandle;
import io.trino.spi.exchange.ExchangeSinkInstanceHandle;
import io.trino.spi.exchange.ExchangeSourceHandle;
import io.trino.spi.exchange.ExchangeSourceHandleSource;
import io.trino.spi.metrics.Metrics;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * The coordinator's side of one stage's output. It names each attempt's object in advance, reads
 * the index of each task's first finished attempt while the stage still runs, and turns the indexes
 * into source handles at the end. A small object comes whole with its index, and travels in them.
 */
final class DovetailExchange implements Exchange {
  /** Trino packs handles into splits of 64 MB, but never divides one. */
  static final long HANDLE_BYTES = 32 << 20;

  /** Each exchange has a tracker of its own, with one shuffle. */
  private static final int SHUFFLE = 0;

  private static final SecureRandom NONCES = new SecureRandom();

  private record Attempt(int task, int number) {}

  /** A task's winning attempt, and the read of its index, which ends in the tracker. */
  private record Output(SinkInstanceHandle sink, CompletableFuture<Void> registered) {}

  private final Client client;
  private final String queryId;
  private final ExchangeId id;
  private final String name;
  private final int partitions;
  private final long handleBytes;
  private final Tracker tracker;
  private final InlineBudget.Share inlined;
  private final CompletableFuture<List<ExchangeSourceHandle>> handles = new CompletableFuture<>();
  private volatile Map<String, Long> totals = Map.of();

  // Guarded by this.
  private final Map<Attempt, SinkInstanceHandle> unfinished = new HashMap<>();
  private final Map<Integer, Output> outputs = new TreeMap<>();
  private Shuffle shuffle;
  private boolean sealed;
  private boolean closed;

  DovetailExchange(
      Client client,
      Reaper reaper,
      InlineBudget inlineBudget,
      String queryId,
      ExchangeId id,
      int partitions,
      boolean preserveOrder) {
    this.client = client;
    this.inlined = inlineBudget.new Share();
    this.queryId = queryId;
    this.id = id;
    this.name = id.getId() + " of query " + queryId;
    this.partitions = partitions;
    // Trino may read the pieces of a partition in any order.
    this.handleBytes = preserveOrder ? Long.MAX_VALUE : HANDLE_BYTES;
    this.tracker = reaper.tracker(queryId);
    try {
      this.shuffle = tracker.registerShuffle(SHUFFLE, 0, partitions);
    } catch (DovetailException e) {
      tracker.close();
      throw Errors.translate("create " + name, e);
    }
  }

  @Override
  public ExchangeId getId() {
    return id;
  }

  @Override
  public synchronized ExchangeSinkHandle addSink(int task) {
    if (!closed && task >= shuffle.maps()) {
      shuffle = tracker.registerShuffle(SHUFFLE, task + 1, partitions);
    }
    return new Task(task);
  }

  @Override
  public void noMoreSinks() {}

  @Override
  public synchronized CompletableFuture<ExchangeSinkInstanceHandle> instantiateSink(
      ExchangeSinkHandle sink, int attempt) {
    if (closed) {
      return CompletableFuture.failedFuture(new IllegalStateException(name + " is closed"));
    }
    return CompletableFuture.completedFuture(
        unfinished.computeIfAbsent(new Attempt(((Task) sink).id(), attempt), this::newSink));
  }

  private SinkInstanceHandle newSink(Attempt attempt) {
    return new SinkInstanceHandle(
        queryId,
        id.getId(),
        shuffle.toBytes(),
        attempt.task(),
        attempt.number(),
        NONCES.nextLong());
  }

  /** Our sinks never ask for this. A running attempt keeps its handle. */
  @Override
  public CompletableFuture<ExchangeSinkInstanceHandle> updateSinkInstanceHandle(
      ExchangeSinkHandle sink, int attempt) {
    return instantiateSink(sink, attempt);
  }

  @Override
  public synchronized void sinkFinished(ExchangeSinkHandle sink, int attempt) {
    int task = ((Task) sink).id();
    SinkInstanceHandle finished = unfinished.remove(new Attempt(task, attempt));
    // As in Trino's output selector, the first attempt to finish wins.
    if (closed || sealed || outputs.containsKey(task)) {
      return;
    }
    if (finished == null) {
      throw new IllegalStateException(
          "attempt " + attempt + " of task " + task + " of " + name + " was never started");
    }
    outputs.put(task, new Output(finished, register(finished)));
  }

  private CompletableFuture<Void> register(SinkInstanceHandle sink) {
    int most = inlined.take(client.inlineSize());
    return client
        .locateAsync(Shuffle.fromBytes(sink.shuffle), sink.task, sink.attempt, sink.nonce, most)
        .whenComplete((location, failure) -> inlined.giveBack(most - inlineBytes(location)))
        .thenAccept(tracker::register);
  }

  private static int inlineBytes(Location location) {
    return location != null && location.isInline() ? location.toBytes().length : 0;
  }

  @Override
  public synchronized void allRequiredSinksFinished() {
    if (!closed && !sealed) {
      sealed = true;
      List<Output> winners = List.copyOf(outputs.values());
      Futures.BACKGROUND.execute(() -> publishHandles(winners));
    }
  }

  private void publishHandles(List<Output> winners) {
    try {
      long start = System.nanoTime();
      winners.forEach(this::awaitIndex);
      long waited = System.nanoTime() - start;
      List<ExchangeSourceHandle> planned =
          plan(winners.stream().mapToInt(output -> output.sink().task).toArray());
      totals =
          Map.of(
              "objects",
              (long) winners.size(),
              "bytes",
              planned.stream().mapToLong(ExchangeSourceHandle::getDataSizeInBytes).sum(),
              "handles",
              (long) planned.size(),
              "waitMillis",
              waited / 1_000_000);
      handles.complete(planned);
    } catch (RuntimeException | Error e) {
      // Trino closes exchanges before it records why a query failed: do not hide that cause.
      if (!isClosed()) {
        handles.completeExceptionally(Errors.translate("find the output of " + name, e));
      }
    }
  }

  private synchronized boolean isClosed() {
    return closed;
  }

  private void awaitIndex(Output output) {
    try {
      output.registered().join();
    } catch (CompletionException e) {
      if (!(e.getCause() instanceof DovetailException.Unavailable)) {
        throw e;
      }
      // Trino cannot retry this failure, and the outage may have ended long ago.
      register(output.sink()).join();
    }
  }

  private List<ExchangeSourceHandle> plan(int[] tasks) {
    List<ExchangeSourceHandle> planned = new ArrayList<>();
    for (PartitionSize size : tracker.sizes(SHUFFLE)) {
      int partition = size.partition();
      Plan whole = tracker.plan(SHUFFLE, tasks, partition, partition + 1);
      for (Plan piece : client.split(whole, handleBytes)) {
        long bytes = piece.storedBytes().orElseThrow();
        planned.add(new SourceHandle(queryId, id.getId(), piece.toBytes(), partition, bytes));
      }
    }
    return List.copyOf(planned);
  }

  @Override
  public ExchangeSourceHandleSource getSourceHandles() {
    return new HandleSource(handles);
  }

  /** Overrides a method that Trino 434 does not have. */
  public Metrics getMetrics() {
    return Counts.of(totals);
  }

  @Override
  public void close() {
    Cleanup cleanup;
    synchronized (this) {
      if (closed) {
        return;
      }
      closed = true;
      cleanup = new Cleanup(tracker, shuffle, name, !unfinished.isEmpty());
      unfinished.clear();
      outputs.clear();
    }
    inlined.close();
    cleanup.start();
  }
}
