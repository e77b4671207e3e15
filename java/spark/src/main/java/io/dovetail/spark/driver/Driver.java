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
import io.dovetail.spark.compat.SparkDefaults;
import io.dovetail.spark.conf.ClientSettings;
import io.dovetail.spark.conf.ContainerMemory;
import io.dovetail.spark.conf.SparkSetup;
import io.dovetail.spark.damage.DamageEndpoint;
import io.dovetail.spark.damage.DamageSurvey;
import io.dovetail.spark.damage.StageHistory;
import io.dovetail.spark.merge.MergeCoordinator;
import io.dovetail.spark.merge.MergeEndpoint;
import io.dovetail.spark.task.DovetailHandle;
import io.dovetail.spark.uploads.UploadEndpoint;
import io.dovetail.spark.uploads.UploadLedger;
import io.dovetail.spark.usage.UsageEndpoint;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.TaskInfo;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Owns the application's objects: names them, sees them uploaded, has them merged and checked,
 * deletes them.
 */
public final class Driver {
  private static final Logger LOG = LoggerFactory.getLogger(Driver.class);

  private final Map<Integer, Shuffle> shuffles = new ConcurrentHashMap<>();

  /** Weak, since Spark drops a shuffle when nothing refers to its dependency. */
  private final Map<Integer, WeakReference<RDD<?>>> mapInputs = new ConcurrentHashMap<>();

  private final Map<Integer, MergeCoordinator> coordinators = new ConcurrentHashMap<>();
  private final AtomicBoolean isFollowingStages = new AtomicBoolean();
  private final StageHistory stages = new StageHistory();
  private final Client client;
  private final Reaper reaper;
  private final Tracker tracker;
  private final Deletions deletions;
  private final InlineBudget inlineBudget;
  private final UploadLedger uploads;
  private final DriverEndpoint damageEndpoint;
  private final DriverEndpoint mergeEndpoint;
  private final UsageEndpoint usageEndpoint;

  /** Null until the first shuffle. */
  private volatile SparkContext context;

  private volatile boolean stopped;

  public Driver(SparkConf conf, Client client) {
    long executorHeap =
        SparkSetup.isLocal(conf) ? Long.MAX_VALUE : ContainerMemory.heapMib(conf) << 20;
    inlineBudget = InlineBudget.of(conf, executorHeap, client.inlineSize());
    try {
      client.check();
    } catch (DovetailException e) {
      throw new IllegalStateException(
          "Dovetail cannot use " + ClientSettings.PREFIX + "root: " + e.getMessage(), e);
    }
    this.client = client;
    try (Client described = client.labelled(description(conf))) {
      reaper = new Reaper(described);
    }
    tracker = reaper.tracker(conf.get("spark.app.id", ""));
    deletions = new Deletions(client);
    uploads = new UploadLedger(client, new UploadOwner());
    UploadEndpoint.start(uploads, () -> context != null && !context.isStopped());
    usageEndpoint = UsageEndpoint.start(conf);
    mergeEndpoint = MergeEndpoint.start(coordinators);
    damageEndpoint =
        DamageEndpoint.start(new DamageSurvey(conf, client, shuffles, this::isRepeatable, stages));
  }

  /** What {@code dovetail ls} shows, cut to what a label holds in any script. */
  private static Map<String, String> description(SparkConf conf) {
    Map<String, String> labels = new HashMap<>();
    labels.put("name", conf.get("spark.app.name", ""));
    labels.put("user", SparkDefaults.user());
    labels.replaceAll((name, text) -> text.substring(0, Math.min(text.length(), 256)));
    return labels;
  }

  public <K, V, C> DovetailHandle<K, V, C> register(
      int shuffleId, ShuffleDependency<K, V, C> dependency) {
    context = dependency.rdd().context();
    usageEndpoint.attachTo(context);
    // No job that reads a shuffle can have started before the first is registered.
    if (!isFollowingStages.getAndSet(true)) {
      SchedulerEvents.listen(context, stages);
      SchedulerEvents.listen(context, new Deaths());
    }
    int maps = dependency.rdd().partitions().length;
    int partitions = dependency.partitioner().numPartitions();
    Shuffle shuffle = tracker.describeShuffle(shuffleId, maps, partitions);
    shuffles.put(shuffleId, shuffle);
    mapInputs.put(shuffleId, new WeakReference<>(dependency.rdd()));
    int inlineBytes = inlineBudget.reserve(shuffleId, maps);
    uploads.add(shuffle, inlineBytes > 0);
    boolean mayMerge;
    try (Tracker mirror = Tracker.mirror(client, shuffle)) {
      mayMerge = mirror.mayMerge(shuffleId);
    }
    if (mayMerge) {
      coordinators.put(shuffleId, new MergeCoordinator(client, shuffle));
    }
    return new DovetailHandle<>(shuffleId, dependency, shuffle, mayMerge, inlineBytes);
  }

  /** Events can be dropped, so these only shorten waits that would end by themselves. */
  private final class Deaths extends SparkListener {
    @Override
    public void onTaskEnd(SparkListenerTaskEnd end) {
      TaskInfo task = end.taskInfo();
      if (!task.successful()) {
        uploads.taskFailed(task.taskId());
      }
      coordinators.values().forEach(each -> each.taskEnded(task.taskId(), task.successful()));
    }

    @Override
    public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
      uploads.executorRemoved(event.executorId());
    }
  }

  private final class UploadOwner implements UploadLedger.Owner {
    @Override
    public boolean isRepeatable(int shuffleId) {
      return Driver.this.isRepeatable(shuffleId);
    }

    /** This starts the lease, which an application with only inline outputs does without. */
    @Override
    public void usesStore(Shuffle shuffle) {
      tracker.registerShuffle(shuffle.id(), shuffle.maps(), shuffle.partitions());
    }

    @Override
    public void arrived(int shuffleId, int map, int inlineBytes) {
      inlineBudget.ended(shuffleId, map, inlineBytes);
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
    inlineBudget.release(shuffleId);
    boolean isAllInline = uploads.isAllInline(shuffleId);
    // An upload that ended after the listing would stay in the store.
    deletions.await(uploads.remove(shuffleId));
    if (isAllInline || stopped) {
      return;
    }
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
    uploads.close();
    damageEndpoint.close();
    mergeEndpoint.close();
    coordinators.values().forEach(MergeCoordinator::close);
    shuffles.keySet().forEach(OutputAddress::forget);
    try {
      if (context != null) {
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
