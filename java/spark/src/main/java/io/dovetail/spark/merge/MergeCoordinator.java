package io.dovetail.spark.merge;

import io.dovetail.Client;
import io.dovetail.Location;
import io.dovetail.Merge;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import io.dovetail.spark.compat.OutputAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.spark.storage.BlockManagerId;

/**
 * Hands one shuffle's merges to the tasks that are about to read it from the store, and keeps the
 * packs. Readers plan from the attempts that Spark names, so a stale pack costs only requests.
 */
public final class MergeCoordinator {
  /** Small, since the driver may hold a reply for every executor at once. */
  private static final int REPLY_BYTES = 256 << 10;

  /** Merges that keep failing only hold tasks up. */
  private static final int FAILURES_IN_A_ROW = 3;

  /** Far longer than a merge takes. It only matters if the end of a task goes unheard. */
  private static final long LONGEST_MERGE_NANOS = TimeUnit.SECONDS.toNanos(100);

  private static final int REMEMBERED_DEATHS = 1024;

  private final Client client;
  private final Shuffle shuffle;
  private final List<byte[]> packs = new ArrayList<>();

  /** By map, the output that some reader needs from the store. Made for the first that does. */
  private BlockManagerId[] needed;

  private final BitSet merged = new BitSet();
  private final Deque<Assignment> queued = new ArrayDeque<>();

  private static final class Started {
    final Assignment merge;
    final long nanos = System.nanoTime();

    Started(Assignment merge) {
      this.merge = merge;
    }
  }

  /** By task. */
  private final Map<Long, Started> underWay = new HashMap<>();

  /** A task's question can be answered after its death is known. */
  private final Deque<Long> deadTasks = new ArrayDeque<>();

  private CompletableFuture<Void> change = new CompletableFuture<>();
  private int failures;

  public MergeCoordinator(Client client, Shuffle shuffle) {
    this.client = client;
    this.shuffle = shuffle;
  }

  /**
   * Plans the merges for the outputs that never had a copy, and for those of the {@code gone} maps.
   *
   * @param outputs by map, with null where there is none
   */
  public synchronized void want(BlockManagerId[] outputs, int[] gone, int readers) {
    if (failures >= FAILURES_IN_A_ROW || outputs.length != shuffle.maps()) {
      return;
    }
    needed = needed == null ? new BlockManagerId[outputs.length] : needed;
    BitSet lacksCopy = new BitSet();
    for (int map : gone) {
      lacksCopy.set(map);
    }
    boolean isNews = false;
    for (int map = 0; map < outputs.length; map++) {
      BlockManagerId output = outputs[map];
      if (output != null && !output.equals(needed[map])) {
        boolean isNeeded =
            !OutputAddress.isInline(output)
                && (lacksCopy.get(map) || !OutputAddress.holder(output).isPresent());
        needed[map] = isNeeded ? output : null;
        merged.clear(map);
        isNews |= isNeeded;
      }
    }
    if (isNews) {
      propose(readers);
    }
  }

  private void propose(int readers) {
    try (Tracker tracker = Tracker.mirror(client, shuffle)) {
      for (int map = 0; map < needed.length; map++) {
        if (needed[map] != null && !merged.get(map)) {
          tracker.replace(OutputAddress.location(needed[map]));
        }
      }
      List<Location> group = null;
      for (Optional<Merge> merge;
          (merge = tracker.proposeMergeNow(shuffle.id(), readers)).isPresent(); ) {
        // The merges of one group follow each other, and share their locations.
        if (!merge.get().locations().equals(group)) {
          group = merge.get().locations();
          group.forEach(location -> merged.set(location.map()));
        }
        queued.add(new Assignment(group, merge.get().startPartition(), merge.get().endPartition()));
      }
    }
    announceChange();
  }

  /** A merge for this task, if one is left. */
  public synchronized Optional<Assignment> take(long task) {
    long now = System.nanoTime();
    for (long other : new ArrayList<>(underWay.keySet())) {
      if (now - underWay.get(other).nanos > LONGEST_MERGE_NANOS) {
        failed(other);
      }
    }
    if (queued.isEmpty() || deadTasks.contains(task)) {
      return Optional.empty();
    }
    underWay.put(task, new Started(queued.peek()));
    return Optional.of(queued.poll());
  }

  public synchronized void taskEnded(long task, boolean succeeded) {
    if (!succeeded && deadTasks.add(task) && deadTasks.size() > REMEMBERED_DEATHS) {
      deadTasks.poll();
    }
    failed(task);
  }

  /** Completes when it is worth asking again. Empty if every merge has ended. */
  public synchronized Optional<CompletableFuture<Void>> nextChange() {
    if (!queued.isEmpty()) {
      return Optional.of(CompletableFuture.completedFuture(null));
    }
    return underWay.isEmpty() ? Optional.empty() : Optional.of(change);
  }

  public synchronized void merged(long task, byte[] pack) {
    underWay.remove(task);
    packs.add(pack);
    failures = 0;
    if (underWay.isEmpty()) {
      announceChange();
    }
  }

  /** Its merge, if it has one, goes to another task. So one that kills tasks is tried thrice. */
  public synchronized void failed(long task) {
    Started started = underWay.remove(task);
    if (started != null) {
      queued.add(started.merge);
      if (++failures >= FAILURES_IN_A_ROW) {
        queued.clear();
      }
      announceChange();
    }
  }

  private void announceChange() {
    CompletableFuture<Void> passed = change;
    change = new CompletableFuture<>();
    passed.complete(null);
  }

  synchronized List<byte[]> packsAfter(int known) {
    List<byte[]> reply = new ArrayList<>();
    for (int next = known, bytes = 0; next < packs.size() && bytes < REPLY_BYTES; next++) {
      reply.add(packs.get(next));
      bytes += packs.get(next).length;
    }
    return reply;
  }

  public synchronized void close() {
    failures = FAILURES_IN_A_ROW;
    queued.clear();
    underWay.clear();
    announceChange();
  }
}
