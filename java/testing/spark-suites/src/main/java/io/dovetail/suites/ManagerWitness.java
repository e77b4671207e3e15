package io.dovetail.suites;

import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.SparkEnv;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;

/**
 * Joins each SparkContext through {@code spark.extraListeners}. It stops one that has another
 * shuffle manager from starting, and counts the map tasks of the rest.
 */
public final class ManagerWitness extends SparkListener {
  private static final AtomicLong MAP_TASKS = new AtomicLong();

  public ManagerWitness() {
    String expected = System.getProperty("spark.shuffle.manager");
    String actual = SparkEnv.get().shuffleManager().getClass().getName();
    if (!actual.equals(expected)) {
      throw new IllegalStateException("the shuffle manager is " + actual + ", not " + expected);
    }
  }

  /** The map tasks that ended since the last call. */
  static long takeMapTasks() {
    return MAP_TASKS.getAndSet(0);
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd event) {
    if (event.taskType().equals("ShuffleMapTask")) {
      MAP_TASKS.incrementAndGet();
    }
  }
}
