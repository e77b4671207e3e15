package io.dovetail.spark;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.Reaper;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.rdd.DeterministicLevel;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.TaskInfo;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Owns the application's objects: names them, has them merged and checked, deletes them. */
final class Driver {
  private static final Logger LOG = LoggerFactory.getLogger(Driver.class);

  private final Map<Integer, Shuffle> shuffles = new ConcurrentHashMap<>();

  /** Weak, since Spark drops a shuffle when nothing refers to its dependency. */
  private final Map<Integer, WeakReference<RDD<?>>> mapInputs = new ConcurrentHashMap<>();

  private final Map<Integer, MergeCoordinator> coordinators = new ConcurrentHashMap<>();
  private final AtomicBoolean isListening = new AtomicBoolean();
  private final Client client;
  private final Reaper reaper;
  private final Tracker tracker;
  private final Deletions deletions;
  private final DriverEndpoint damageEndpoint;
  private final DriverEndpoint mergeEndpoint;
  private final UsageEndpoint usageEndpoint;
  private volatile boolean used;
  private volatile boolean stopped;

  Driver(SparkConf conf, Client client) {
    try {
      client.check();
    } catch (DovetailException e) {
      throw new IllegalStateException(
          "Dovetail cannot use " + ClientSettings.PREFIX + "root: " + e.getMessage(), e);
    }
    this.client = client;
    reaper = new Reaper(client);
    tracker = reaper.tracker(conf.get("spark.app.id", ""));
    deletions = new Deletions(client);
    usageEndpoint = UsageEndpoint.start(conf);
    mergeEndpoint = MergeEndpoint.start(coordinators);
    damageEndpoint =
        DamageEndpoint.start(new DamageSurvey(conf, client, shuffles, this::isRepeatable));
  }

  <K, V, C> DovetailHandle<K, V, C> register(int shuffleId, ShuffleDependency<K, V, C> dependency) {
    used = true;
    usageEndpoint.attachTo(dependency.rdd().context());
    int maps = dependency.rdd().partitions().length;
    int partitions = dependency.partitioner().numPartitions();
    Shuffle shuffle = tracker.registerShuffle(shuffleId, maps, partitions);
    shuffles.put(shuffleId, shuffle);
    mapInputs.put(shuffleId, new WeakReference<>(dependency.rdd()));
    boolean mayMerge = tracker.mayMerge(shuffleId);
    if (mayMerge) {
      if (!isListening.getAndSet(true)) {
        dependency.rdd().context().addSparkListener(new TaskDeaths());
      }
      coordinators.put(
          shuffleId, new MergeCoordinator(client, shuffle, ExpectedReaders.of(dependency)));
    }
    return new DovetailHandle<>(shuffleId, dependency, shuffle, mayMerge);
  }

  private final class TaskDeaths extends SparkListener {
    @Override
    public void onTaskEnd(SparkListenerTaskEnd end) {
      TaskInfo task = end.taskInfo();
      if (!task.successful()) {
        coordinators.values().forEach(each -> each.taskDied(task.partitionId(), task.taskId()));
      }
    }
  }

  /** Whether any one map can run again by itself, and give the same rows. */
  private boolean isRepeatable(int shuffleId) {
    WeakReference<RDD<?>> reference = mapInputs.get(shuffleId);
    RDD<?> input = reference == null ? null : reference.get();
    return input != null
        && !input.isBarrier()
        && !input.outputDeterministicLevel().equals(DeterministicLevel.INDETERMINATE());
  }

  void delete(int shuffleId) {
    shuffles.remove(shuffleId);
    mapInputs.remove(shuffleId);
    Optional.ofNullable(coordinators.remove(shuffleId)).ifPresent(MergeCoordinator::close);
    CompletableFuture<Void> deletion = tracker.deleteShuffleAsync(shuffleId);
    deletion.whenComplete(
        (nothing, failure) -> {
          if (failure != null && !stopped) {
            LOG.warn(
                "Dovetail will try again to delete shuffle {} when Spark stops",
                shuffleId,
                failure);
          }
        });
    deletions.await(deletion);
  }

  synchronized void stop() {
    if (stopped) {
      return;
    }
    stopped = true;
    reaper.close();
    damageEndpoint.close();
    mergeEndpoint.close();
    coordinators.values().forEach(MergeCoordinator::close);
    shuffles.keySet().forEach(OutputAddress::forget);
    try {
      if (used) {
        deleteAll();
      }
    } finally {
      deletions.cancel();
      tracker.close();
    }
  }

  private void deleteAll() {
    String warning = "Dovetail could not delete this application's objects from the store";
    CompletableFuture<Void> deletion = tracker.deleteAllAsync();
    deletions.awaitLast(deletion);
    if (!deletion.isDone()) {
      LOG.warn("{} in time, and leaves the rest to later drivers", warning);
    } else {
      deletion.whenComplete(
          (nothing, failure) -> {
            if (failure != null) {
              LOG.warn(warning, failure);
            }
          });
    }
  }
}
