package io.dovetail.spark.uploads;

import io.dovetail.Client;
import io.dovetail.Location;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import io.dovetail.spark.compat.Daemons;
import io.dovetail.spark.compat.MapOutputTable;
import io.dovetail.spark.uploads.UploadGate.Upload;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The driver's {@link UploadGate} for each shuffle, with its clock, Spark's table and the store.
 */
public final class UploadLedger {
  private static final Logger LOG = LoggerFactory.getLogger(UploadLedger.class);

  /** A task that waits is told to ask again this often, well inside Spark's RPC timeout. */
  private static final int ASK_AGAIN_TICKS = 2_000 / UploadGate.TICK_MILLIS;

  /** A map that takes this long may be uploading already. */
  private static final int SLOW_MAP_TICKS = 10_000 / UploadGate.TICK_MILLIS;

  /** What the driver knows of a shuffle, and wants to hear of it. */
  public interface Owner {
    /** Whether one map can run again by itself. If not, its task never leaves an upload behind. */
    boolean isRepeatable(int shuffleId);

    /** Called once, when the shuffle has or may have something in the store. */
    void usesStore(Shuffle shuffle);

    /** {@code inlineBytes} is 0 for an output that is not in its location. */
    void arrived(int shuffleId, int map, int inlineBytes);
  }

  private final class Entry {
    final Shuffle shuffle;
    final UploadGate gate;
    final List<CompletableFuture<Boolean>> waiting = new ArrayList<>();
    final CompletableFuture<Void> drained = new CompletableFuture<>();
    boolean isRemoved;
    boolean usesStore;
    int ticks;

    Entry(Shuffle shuffle) {
      this.shuffle = shuffle;
      gate = new UploadGate(shuffle.maps(), this::drop);
    }

    boolean drop(int map, long attempt) {
      // Its id may be in use again.
      if (isRemoved) {
        return true;
      }
      boolean isDropped = outputs.dropAttempt(shuffle.id(), map, attempt);
      if (isDropped) {
        LOG.warn("Map {} of shuffle {} runs again, since its upload was lost", map, shuffle.id());
      }
      return isDropped;
    }

    void useStore() {
      if (!usesStore && !isRemoved) {
        usesStore = true;
        owner.usesStore(shuffle);
      }
    }

    /** Answers those who can be answered, and says whether it needs no more attention. */
    boolean settle() {
      if (!waiting.isEmpty() && (isRemoved || gate.letsTasksEnd())) {
        answer(true);
      }
      if (isRemoved && !gate.hasPending()) {
        drained.complete(null);
      }
      return !gate.isBusy() && (isRemoved || usesStore || gate.haveAllArrived());
    }

    void answer(boolean mayEnd) {
      waiting.forEach(task -> task.complete(mayEnd));
      waiting.clear();
    }
  }

  private final MapOutputTable outputs = new MapOutputTable();
  private final ScheduledExecutorService timer =
      Executors.newSingleThreadScheduledExecutor(Daemons.named("dovetail-ledger"));
  private final Map<Integer, Entry> entries = new HashMap<>();
  private final Set<Entry> busy = new HashSet<>();
  private final Client client;
  private final Owner owner;

  public UploadLedger(Client client, Owner owner) {
    this.client = client;
    this.owner = owner;
    timer.scheduleWithFixedDelay(
        this::tick, UploadGate.TICK_MILLIS, UploadGate.TICK_MILLIS, TimeUnit.MILLISECONDS);
  }

  public synchronized void add(Shuffle shuffle, boolean mayBeInline) {
    Entry entry = new Entry(shuffle);
    entries.put(shuffle.id(), entry);
    busy.add(entry);
    if (!mayBeInline) {
      entry.useStore();
    }
  }

  /** Whether the shuffle is known to have nothing in the store. */
  public synchronized boolean isAllInline(int shuffleId) {
    Entry entry = entries.get(shuffleId);
    return entry != null && !entry.usesStore && entry.gate.haveAllArrived();
  }

  /** Completes when none of its uploads can still arrive in the store. */
  public synchronized CompletableFuture<Void> remove(int shuffleId) {
    Entry entry = entries.remove(shuffleId);
    if (entry == null) {
      return CompletableFuture.completedFuture(null);
    }
    entry.isRemoved = true;
    if (entry.settle()) {
      busy.remove(entry);
    }
    return entry.drained;
  }

  /** Whether the task may end at once. {@code upload} is null if its output is durable. */
  boolean arrive(int shuffleId, int map, int inlineBytes, Upload upload) {
    // Outside the lock, since it takes those of Spark's RDDs.
    boolean mayLeaveUpload = upload != null && owner.isRepeatable(shuffleId);
    synchronized (this) {
      Entry entry = entries.get(shuffleId);
      if (entry == null) {
        return upload == null;
      }
      owner.arrived(shuffleId, map, inlineBytes);
      if (inlineBytes == 0) {
        entry.useStore();
      }
      busy.add(entry);
      return entry.gate.arrive(map, mayLeaveUpload ? upload : null)
          && (upload == null || mayLeaveUpload);
    }
  }

  /** True once a task whose own output is durable may end. False tells it to ask again. */
  synchronized CompletableFuture<Boolean> mayEnd(int shuffleId) {
    Entry entry = entries.get(shuffleId);
    if (entry == null || entry.gate.letsTasksEnd()) {
      return CompletableFuture.completedFuture(true);
    }
    CompletableFuture<Boolean> answer = new CompletableFuture<>();
    entry.waiting.add(answer);
    return answer;
  }

  void uploadEnded(long attempt, boolean isDurable) {
    tell(isDurable ? gate -> gate.uploaded(attempt) : gate -> gate.uploadFailed(attempt));
  }

  void heardFrom(String executor) {
    tell(gate -> gate.heardFrom(executor));
  }

  public void taskFailed(long attempt) {
    tell(gate -> gate.taskFailed(attempt));
  }

  public void executorRemoved(String executor) {
    tell(gate -> gate.executorRemoved(executor));
  }

  /** No two tasks of an application have the same id, so a gate ignores what is not its own. */
  private synchronized void tell(Consumer<UploadGate> news) {
    busy.forEach(entry -> news.accept(entry.gate));
    busy.removeIf(Entry::settle);
  }

  private synchronized void tick() {
    for (Entry entry : new ArrayList<>(busy)) {
      try {
        entry.gate.tick().forEach(upload -> lookFor(entry.shuffle, upload));
        if (++entry.ticks >= SLOW_MAP_TICKS && !entry.gate.haveAllArrived()) {
          entry.useStore();
        }
        if (entry.settle()) {
          busy.remove(entry);
        } else if (entry.ticks % ASK_AGAIN_TICKS == 0) {
          entry.answer(false);
        }
      } catch (Exception e) {
        // Spark may just be dropping the shuffle, and a timer's task that throws never runs again.
        LOG.warn("Dovetail could not follow the uploads of shuffle {}", entry.shuffle.id(), e);
      }
    }
  }

  /** If the store cannot say, the upload counts as failed. */
  private void lookFor(Shuffle shuffle, Upload upload) {
    CompletableFuture.supplyAsync(() -> Tracker.mirror(client, shuffle), timer)
        .thenCompose(
            mirror -> {
              try (Tracker closing = mirror) {
                closing.replace(Location.fromBytes(upload.location));
                return closing.verifyAsync(shuffle.id());
              }
            })
        .whenComplete(
            (missing, failure) ->
                uploadEnded(upload.attempt, failure == null && missing.length == 0));
  }

  public void close() {
    timer.shutdownNow();
  }
}
