package io.dovetail.spark;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.rdd.DeterministicLevel;
import org.apache.spark.rdd.RDD;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Owns the application's objects: names them, has them checked after a failure, deletes them. */
final class Driver {
  private static final Logger LOG = LoggerFactory.getLogger(Driver.class);

  private final Map<Integer, Shuffle> shuffles = new ConcurrentHashMap<>();

  /** Weak, since Spark drops a shuffle when nothing refers to its dependency. */
  private final Map<Integer, WeakReference<RDD<?>>> mapInputs = new ConcurrentHashMap<>();

  private final Tracker tracker;
  private final DamageEndpoint endpoint;
  private volatile boolean used;
  private volatile boolean stopped;

  Driver(SparkConf conf, Client client) {
    try {
      client.check();
    } catch (DovetailException e) {
      throw new IllegalStateException(
          "Dovetail cannot use " + ClientSettings.PREFIX + "root: " + e.getMessage(), e);
    }
    tracker = Tracker.create(client, conf.get("spark.app.id", ""));
    endpoint = DamageEndpoint.start(new DamageSurvey(conf, client, shuffles, this::isRepeatable));
  }

  Shuffle register(int shuffleId, ShuffleDependency<?, ?, ?> dependency) {
    used = true;
    int maps = dependency.rdd().partitions().length;
    int partitions = dependency.partitioner().numPartitions();
    Shuffle shuffle = tracker.registerShuffle(shuffleId, maps, partitions);
    shuffles.put(shuffleId, shuffle);
    mapInputs.put(shuffleId, new WeakReference<>(dependency.rdd()));
    return shuffle;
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
    try {
      tracker.deleteShuffle(shuffleId);
    } catch (DovetailException e) {
      if (!stopped) {
        LOG.warn("Dovetail will try again to delete shuffle {} when Spark stops", shuffleId, e);
      }
    }
  }

  synchronized void stop() {
    if (stopped) {
      return;
    }
    stopped = true;
    endpoint.close();
    shuffles.keySet().forEach(OutputAddress::forget);
    try {
      if (used) {
        tracker.deleteAll();
      }
    } catch (DovetailException e) {
      LOG.warn("Dovetail could not delete this application's objects from the store", e);
    } finally {
      tracker.close();
    }
  }
}
