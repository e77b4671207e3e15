package io.dovetail.spark.compat;

import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;

/** What Spark lets only its own code do with a running task. */
public final class Tasks {
  private Tasks() {}

  public static void stopIfKilled(TaskContext task) {
    task.killTaskIfInterrupted();
  }

  public static void countPeakMemory(TaskContext task, long bytes) {
    task.taskMetrics().incPeakExecutionMemory(bytes);
  }

  public static void countSpill(TaskContext task, long memoryBytes, long diskBytes) {
    task.taskMetrics().incMemoryBytesSpilled(memoryBytes);
    task.taskMetrics().incDiskBytesSpilled(diskBytes);
  }

  /** For a reader that Spark has given none. */
  public static ShuffleReadMetricsReporter newReadMetrics(TaskContext task) {
    return task.taskMetrics().createTempShuffleReadMetrics();
  }
}
