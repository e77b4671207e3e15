package io.dovetail.spark.merge;

import io.dovetail.Client;
import io.dovetail.Pack;
import io.dovetail.spark.compat.Tasks;
import io.dovetail.spark.compat.Unchecked;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.spark.TaskContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the driver's merges for the tasks that would otherwise only wait for the packs. */
public final class Merger {
  private static final Logger LOG = LoggerFactory.getLogger(Merger.class);

  private final MergeEndpoint driver;
  private final Set<Future<Pack>> running = ConcurrentHashMap.newKeySet();
  private volatile boolean stopping;

  public Merger(MergeEndpoint driver) {
    this.driver = driver;
  }

  /**
   * Returns when the shuffle has the packs that are worth making. Throws only if the task is
   * killed, since a pack only saves requests.
   *
   * @param gone the maps whose copies cannot be had
   */
  public void prepare(Client client, int shuffleId, int[] gone, int readers, TaskContext task) {
    try {
      driver.want(shuffleId, gone, readers, task);
      for (Optional<Assignment> merge; (merge = driver.next(shuffleId, task)).isPresent(); ) {
        try {
          driver.merged(shuffleId, run(client, merge.get(), task), task);
        } catch (ExecutionException e) {
          // The library has logged it, within its limit on lines.
          LOG.debug("A merge of shuffle {} failed", shuffleId, e);
          driver.failed(shuffleId, task);
        }
      }
    } catch (InterruptedException e) {
      throw Unchecked.rethrow(e);
    } catch (Exception e) {
      Tasks.stopIfKilled(task);
      LOG.warn("A merge of shuffle {} failed, so reading it takes more requests", shuffleId, e);
    }
    // A short wait does not look for a kill, and a reader starts to fetch as soon as it opens.
    Tasks.stopIfKilled(task);
  }

  private Pack run(Client client, Assignment merge, TaskContext task) throws ExecutionException {
    Future<Pack> pack =
        client.mergeAsync(merge.locations, merge.startPartition, merge.endPartition);
    running.add(pack);
    if (stopping) {
      pack.cancel(true);
    }
    try {
      return Tasks.await(pack, task);
    } finally {
      running.remove(pack);
      pack.cancel(true);
    }
  }

  public void stop() {
    stopping = true;
    running.forEach(merge -> merge.cancel(true));
  }
}
