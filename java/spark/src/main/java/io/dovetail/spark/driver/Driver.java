package io.dovetail.spark.driver;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.Reaper;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import io.dovetail.spark.compat.Dependencies;
import io.dovetail.spark.compat.DriverEndpoint;
import io.dovetail.spark.compat.OutputAddress;
import io.dovetail.spark.compat.SchedulerEvents;
import io.dovetail.spark.conf.ClientSettings;
import io.dovetail.spark.damage.DamageEndpoint;
import io.dovetail.spark.damage.DamageSurvey;
import io.dovetail.spark.damage.StageHistory;
import io.dovetail.spark.merge.ExpectedReaders;
import io.dovetail.spark.merge.MergeCoordinator;
import io.dovetail.spark.merge.MergeEndpoint;
import io.dovetail.spark.task.DovetailHandle;
import io.dovetail.spark.usage.UsageEndpoint;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.TaskInfo;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Owns the application's objects: names them, has them merged and checked, deletes them. */
public final class Driver {
  private static final Logger LOG = LoggerFactory.getLogger(Driver.class);

  private final Map<Integer, Shuffle> shuffles = new ConcurrentHashMap<>();

  /** Weak, since Spark drops a shuffle when nothing refers to its dependency. */
  private final Map<Integer, WeakReference<RDD<?>>> mapInputs = new ConcurrentHashMap<>();

  private final Map<Integer, MergeCoordinator> coordinators = new ConcurrentHashMap<>();
  private final AtomicBoolean isFollowingTasks = new AtomicBoolean();
  private final AtomicBoolean isFollowingStages = new AtomicBoolean();
  private final StageHistory stages = new StageHistory();
  private final Client client;
  private final Reaper reaper;
  private final Tracker tracker;
  private final Deletions deletions;
  private final DriverEndpoint damageEndpoint;
  private final DriverEndpoint mergeEndpoint;
  private final UsageEndpoint usageEndpoint;
  private volatile boolean used;
  private volatile boolean stopped;

  public Driver(SparkConf conf, Client client) {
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
        DamageEndpoint.start(new DamageSurvey(conf, client, shuffles, this::isRepeatable, stages));
  }

  public <K, V, C> DovetailHandle<K, V, C> register(
      int shuffleId, ShuffleDependency<K, V, C> dependency) {
    used = true;
    usageEndpoint.attachTo(dependency.rdd().context());
    // No job that reads a shuffle can have started before the first is registered.
    if (!isFollowingStages.getAndSet(true)) {
      SchedulerEvents.listen(dependency.rdd().context(), stages);
    }
    int maps = dependency.rdd().partitions().length;
    int partitions = dependency.partitioner().numPartitions();
    Shuffle shuffle = tracker.registerShuffle(shuffleId, maps, partitions);
    shuffles.put(shuffleId, shuffle);
    mapInputs.put(shuffleId, new WeakReference<>(dependency.rdd()));
    boolean mayMerge = tracker.mayMerge(shuffleId);
    if (mayMerge) {
      if (!isFollowingTasks.getAndSet(true)) {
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

  private boolean isRepeatable(int shuffleId) {
    WeakReference<RDD<?>> reference = mapInputs.get(shuffleId);
    RDD<?> input = reference == null ? null : reference.get();
    return input != null && Dependencies.isRepeatable(input);
  }

  public void delete(int shuffleId) {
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

  public synchronized void stop() {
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
