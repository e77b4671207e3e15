package io.dovetail.spark;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkConf;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Owns the application's objects: names them, has them checked after a failure, deletes them. */
final class Driver {
  private static final Logger LOG = LoggerFactory.getLogger(Driver.class);

  private final Map<Integer, Shuffle> shuffles = new ConcurrentHashMap<>();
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
    endpoint = DamageEndpoint.start(new DamageSurvey(conf, client, shuffles));
  }

  Shuffle register(int shuffleId, int maps, int partitions) {
    used = true;
    Shuffle shuffle = tracker.registerShuffle(shuffleId, maps, partitions);
    shuffles.put(shuffleId, shuffle);
    return shuffle;
  }

  void delete(int shuffleId) {
    shuffles.remove(shuffleId);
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
