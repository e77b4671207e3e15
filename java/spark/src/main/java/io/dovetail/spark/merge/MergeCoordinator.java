package io.dovetail.spark.merge;

import io.dovetail.Client;
import io.dovetail.Location;
import io.dovetail.Merge;
import io.dovetail.Pack;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import io.dovetail.spark.compat.MapOutputTable;
import io.dovetail.spark.compat.OutputAddress;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongToIntFunction;
import org.apache.spark.storage.BlockManagerId;

/**
 * Hands one shuffle's merges to map tasks as they commit, and keeps the packs for its readers.
 *
 * <p>It only guesses which attempts will win. Readers plan from the attempts that Spark names, so a
 * wrong guess costs requests and nothing else.
 */
public final class MergeCoordinator {
  /** Small, since the driver may hold a reply for every executor at once. */
  private static final int REPLY_BYTES = 256 << 10;

  /** Merges that keep failing only hold tasks up. */
  private static final int FAILURES_IN_A_ROW = 3;

  private final MapOutputTable outputs = new MapOutputTable();
  private final Client client;
  private final Shuffle shuffle;

  /** From the shuffle's bytes as Spark plans by them. */
  private final LongToIntFunction expectedReaders;

  private final List<byte[]> packs = new ArrayList<>();

  /** By map. If the task that has one dies, the map's next attempt takes it over, once. */
  private final Map<Integer, Merge> underWay = new HashMap<>();

  /** By map, the task that has committed, unless it has since died. */
  private final Map<Integer, Long> committers = new HashMap<>();

  private final BitSet committed = new BitSet();
  private int failures;
  private long commits;
  private long committedBytes;
  private long stageAttempt = -1;

  /** Open only while maps run, since its copies of the locations lie outside the heap. */
  private Tracker tracker;

  public MergeCoordinator(Client client, Shuffle shuffle, LongToIntFunction expectedReaders) {
    this.client = client;
    this.shuffle = shuffle;
    this.expectedReaders = expectedReaders;
  }

  /**
   * The merge that the committing task should do. Later attempts of a stage have higher numbers.
   */
  public synchronized Optional<Merge> committed(
      Location location, long plannedBytes, long attemptOfStage) {
    if (failures >= FAILURES_IN_A_ROW || !outputs.awaits(shuffle.id(), location.map())) {
      return Optional.empty();
    }
    if (attemptOfStage > stageAttempt) {
      stageAttempt = attemptOfStage;
      startFrom(outputs.addresses(shuffle.id()));
    }
    if (committers.putIfAbsent(location.map(), location.attempt()) != null) {
      // A speculative twin, which must be free to overtake a slow merge.
      return Optional.empty();
    }
    Merge orphan = underWay.remove(location.map());
    if (tracker == null) {
      return Optional.ofNullable(orphan);
    }
    tracker.replace(location);
    committed.set(location.map());
    commits++;
    committedBytes += plannedBytes;
    Optional<Merge> merge = orphan != null ? Optional.of(orphan) : propose(location.map());
    if (committed.nextClearBit(0) == shuffle.maps()) {
      closeTracker();
    }
    return merge;
  }

  private Optional<Merge> propose(int map) {
    int readers = expectedReaders.applyAsInt(committedBytes / commits * shuffle.maps());
    Optional<Merge> merge = tracker.proposeMerge(shuffle.id(), readers);
    merge.ifPresent(proposed -> underWay.put(map, proposed));
    return merge;
  }

  /** A stage that runs again runs the maps that Spark has no output for. */
  private void startFrom(BlockManagerId[] addresses) {
    closeTracker();
    underWay.clear();
    committers.clear();
    committed.clear();
    tracker = Tracker.mirror(client, shuffle);
    for (int map = 0; map < addresses.length; map++) {
      if (addresses[map] != null) {
        tracker.replace(OutputAddress.location(addresses[map]));
        committed.set(map);
      }
    }
    packs.forEach(pack -> tracker.registerPack(Pack.fromBytes(pack)));
  }

  synchronized void merged(int map, byte[] pack) {
    underWay.remove(map);
    packs.add(pack);
    failures = 0;
  }

  public synchronized void mergeFailed(int map) {
    underWay.remove(map);
    failures++;
  }

  /** For any task that did not succeed, whichever shuffle it wrote. */
  public synchronized void taskDied(int partition, long taskId) {
    committers.remove(partition, taskId);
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
    stageAttempt = Long.MAX_VALUE;
    closeTracker();
  }

  private void closeTracker() {
    if (tracker != null) {
      tracker.close();
      tracker = null;
    }
  }
}
