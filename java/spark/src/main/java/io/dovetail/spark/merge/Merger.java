package io.dovetail.spark.merge;

import io.dovetail.Client;
import io.dovetail.Location;
import io.dovetail.Pack;
import io.dovetail.spark.compat.Tasks;
import io.dovetail.spark.compat.Unchecked;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.TaskContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the driver's merges in the slots of map tasks that have just committed. */
public final class Merger {
  private static final Logger LOG = LoggerFactory.getLogger(Merger.class);
  private static final int KILL_CHECK_MILLIS = 50;

  private final MergeEndpoint driver;
  private final Set<Future<Pack>> running = ConcurrentHashMap.newKeySet();
  private volatile boolean stopping;

  public Merger(MergeEndpoint driver) {
    this.driver = driver;
  }

  /** Throws only if the task is killed: its own output is safe, and a pack only saves requests. */
  public void afterCommit(Client client, Location own, long plannedBytes, TaskContext context) {
    try {
      Optional<MergeEndpoint.Assignment> merge = driver.committed(own, plannedBytes, context);
      try {
        if (merge.isPresent()) {
          driver.merged(own, run(client, merge.get(), context), context);
        }
      } catch (ExecutionException e) {
        // The library has logged it, within its limit on lines.
        LOG.debug("A merge of shuffle {} failed", own.shuffle(), e);
        driver.mergeFailed(own, context);
      }
    } catch (InterruptedException e) {
      throw Unchecked.rethrow(e);
    } catch (Exception e) {
      Tasks.stopIfKilled(context);
      LOG.warn("A merge of shuffle {} failed, so reading it takes more requests", own.shuffle(), e);
    }
  }

  private Pack run(Client client, MergeEndpoint.Assignment merge, TaskContext context)
      throws InterruptedException, ExecutionException {
    Future<Pack> pack =
        client.mergeAsync(merge.locations, merge.startPartition, merge.endPartition);
    running.add(pack);
    if (stopping) {
      pack.cancel(true);
    }
    try {
      while (true) {
        try {
          return pack.get(KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
        } catch (TimeoutException notYet) {
          Tasks.stopIfKilled(context);
        }
      }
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
