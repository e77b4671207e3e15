package io.dovetail.spark.task;

import io.dovetail.Client;
import io.dovetail.Pack;
import io.dovetail.Plan;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import io.dovetail.spark.compat.MapOutput;
import io.dovetail.spark.compat.OutputAddress;
import io.dovetail.spark.compat.Tasks;
import io.dovetail.spark.compat.Unchecked;
import io.dovetail.spark.merge.MergeEndpoint;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.BlockManagerId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An executor's table of one shuffle's locations and packs, so that each is parsed once, not by
 * each task.
 */
final class ShuffleMirror {
  private static final Logger LOG = LoggerFactory.getLogger(ShuffleMirror.class);
  private static final long PAUSE_AFTER_FAILURE_NANOS = TimeUnit.SECONDS.toNanos(30);

  private final Tracker tracker;
  private final MergeEndpoint driver;
  private final BlockManagerId[] registered;
  private int knownPacks;
  private long askAgainAt = System.nanoTime();

  /** New packs come only with new attempts. */
  private boolean mayLackPacks;

  private boolean closed;

  ShuffleMirror(Client client, Shuffle shuffle, MergeEndpoint driver) {
    this.driver = driver;
    tracker = Tracker.mirror(client, shuffle);
    registered = new BlockManagerId[shuffle.maps()];
  }

  /**
   * Plans exactly the attempts in the request, or returns null if closed. Around a rerun, two tasks
   * can hold different attempts of one map, so updating and planning are one step.
   */
  synchronized Plan plan(ReadRequest request, TaskContext context) {
    if (closed) {
      return null;
    }
    int[] maps = new int[request.outputs.size()];
    for (int i = 0; i < maps.length; i++) {
      MapOutput output = request.outputs.get(i);
      maps[i] = output.mapIndex;
      if (!output.address.equals(registered[output.mapIndex])) {
        tracker.replace(OutputAddress.location(output.address));
        mayLackPacks = request.mayHavePacks;
      }
      // Spark interns addresses, so the next comparison ends at the reference.
      registered[output.mapIndex] = output.address;
    }
    if (mayLackPacks && System.nanoTime() - askAgainAt >= 0) {
      fetchPacks(request.shuffleId, context);
    }
    return tracker.plan(request.shuffleId, maps, request.startPartition, request.endPartition);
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

  synchronized void close() {
    closed = true;
    tracker.close();
  }
}
