package io.dovetail.spark.task;

import io.dovetail.Client;
import io.dovetail.Pack;
import io.dovetail.Plan;
import io.dovetail.Reader;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import io.dovetail.spark.compat.MapOutput;
import io.dovetail.spark.compat.OutputAddress;
import io.dovetail.spark.compat.Tasks;
import io.dovetail.spark.compat.Unchecked;
import io.dovetail.spark.merge.MergeEndpoint;
import io.dovetail.spark.peers.Peer;
import io.dovetail.spark.peers.Peers;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.BlockManagerId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An executor's table of one shuffle's locations, copies and packs, so that each is parsed once,
 * not by each task.
 */
final class ShuffleMirror {
  private static final Logger LOG = LoggerFactory.getLogger(ShuffleMirror.class);
  private static final long PAUSE_AFTER_FAILURE_NANOS = TimeUnit.SECONDS.toNanos(30);
  private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(2);

  /** A plan, and the peers to ask for its maps. */
  static final class Route {
    private Plan plan;
    private int[] maps;
    private int[] peers;

    Reader open(Client client) {
      return client.reader(plan, maps, peers);
    }
  }

  private final Tracker tracker;
  private final MergeEndpoint driver;
  private final Peers peers;

  // By map.
  private final BlockManagerId[] registered;
  private final Peer[] holders;
  private final BitSet inline = new BitSet();
  private final BitSet offeredForMerging = new BitSet();

  private int knownPacks;
  private long askAgainAt = System.nanoTime();
  private boolean mayLackPacks;
  private volatile boolean holdsOutputs;
  private volatile long usedAt = System.nanoTime();
  private boolean closed;

  ShuffleMirror(Client client, Shuffle shuffle, MergeEndpoint driver, Peers peers) {
    this.driver = driver;
    this.peers = peers;
    tracker = Tracker.mirror(client, shuffle);
    registered = new BlockManagerId[shuffle.maps()];
    holders = new Peer[shuffle.maps()];
  }

  /**
   * The request's maps that must be read from the store, if the driver should hear of them. After
   * the first time, that takes an eighth more of them.
   */
  synchronized Optional<int[]> mapsToMerge(ReadRequest request) {
    if (closed || !request.mayMerge) {
      return Optional.empty();
    }
    int[] stored = Arrays.stream(update(request)).filter(this::needsStore).toArray();
    long fresh = Arrays.stream(stored).filter(map -> !offeredForMerging.get(map)).count();
    return stored.length > 1 && 8 * fresh >= stored.length ? Optional.of(stored) : Optional.empty();
  }

  private boolean needsStore(int map) {
    return !inline.get(map) && (holders[map] == null || holders[map].isLost());
  }

  /** The driver has made what packs it will of these maps. */
  synchronized void merged(int[] maps) {
    Arrays.stream(maps).forEach(offeredForMerging::set);
    mayLackPacks = true;
  }

  synchronized void noteMissedCopies(int[] maps) {
    Arrays.stream(maps).forEach(map -> holders[map] = null);
  }

  /**
   * Plans exactly the attempts in the request, or returns null if closed. Around a rerun, two tasks
   * can hold different attempts of one map, so updating and planning are one step.
   */
  synchronized Route route(ReadRequest request, TaskContext context) {
    if (closed) {
      return null;
    }
    int[] maps = update(request);
    if (mayLackPacks && System.nanoTime() - askAgainAt >= 0) {
      fetchPacks(request.shuffleId, context);
    }
    Route route = new Route();
    route.plan =
        tracker.plan(request.shuffleId, maps, request.startPartition, request.endPartition);
    route.maps = new int[maps.length];
    route.peers = new int[maps.length];
    int held = 0;
    for (int map : maps) {
      if (holders[map] != null && holders[map].isUp()) {
        route.maps[held] = map;
        route.peers[held++] = holders[map].number;
      }
    }
    route.maps = Arrays.copyOf(route.maps, held);
    route.peers = Arrays.copyOf(route.peers, held);
    return route;
  }

  /** Returns the request's maps. */
  private int[] update(ReadRequest request) {
    usedAt = System.nanoTime();
    int[] maps = new int[request.outputs.size()];
    for (int i = 0; i < maps.length; i++) {
      MapOutput output = request.outputs.get(i);
      int map = output.mapIndex;
      maps[i] = map;
      if (!output.address.equals(registered[map])) {
        tracker.replace(OutputAddress.location(output.address));
        holders[map] = OutputAddress.holder(output.address).map(peers::at).orElse(null);
        inline.set(map, OutputAddress.isInline(output.address));
        holdsOutputs = holdsOutputs || inline.get(map);
        offeredForMerging.clear(map);
      }
      // Spark interns addresses, so the next comparison ends at the reference.
      registered[map] = output.address;
    }
    return maps;
  }

  /** If this fails, tasks read the maps' own objects for a while, rather than each wait in turn. */
  private void fetchPacks(int shuffleId, TaskContext context) {
    try {
      for (List<Pack> more; !(more = driver.packs(shuffleId, knownPacks, context)).isEmpty(); ) {
        for (Pack pack : more) {
          knownPacks++;
          tracker.registerPack(pack);
        }
      }
      mayLackPacks = false;
    } catch (InterruptedException e) {
      throw Unchecked.rethrow(e);
    } catch (Exception e) {
      Tasks.stopIfKilled(context);
      askAgainAt = System.nanoTime() + PAUSE_AFTER_FAILURE_NANOS;
      LOG.warn("Dovetail could not get the packs of shuffle {} from the driver", shuffleId, e);
    }
  }

  /** Inline outputs lie outside the heap and the budget here, and Spark has them too. */
  boolean isWorthClosing() {
    return holdsOutputs && System.nanoTime() - usedAt > IDLE_NANOS;
  }

  synchronized void close() {
    closed = true;
    tracker.close();
  }
}
