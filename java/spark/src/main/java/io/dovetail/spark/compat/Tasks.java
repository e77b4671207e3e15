package io.dovetail.spark.compat;

import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;

/** What Spark lets only its own code do with a running task. */
public final class Tasks {
  private static final int KILL_CHECK_MILLIS = 50;

  private Tasks() {}

  public static void stopIfKilled(TaskContext task) {
    task.killTaskIfInterrupted();
  }

  /** Waits for the result, unless the task is killed or its thread interrupted. */
  public static <T> T await(Future<T> result, TaskContext task) throws ExecutionException {
    try {
      return await(result, task, Long.MAX_VALUE);
    } catch (TimeoutException never) {
      throw Unchecked.rethrow(never);
    }
  }

  /** The same, for about this long at most. */
  public static <T> T await(Future<T> result, TaskContext task, long millis)
      throws ExecutionException, TimeoutException {
    for (long waited = 0; ; waited += KILL_CHECK_MILLIS) {
      try {
        return result.get(KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
      } catch (TimeoutException notYet) {
        stopIfKilled(task);
        if (waited >= millis) {
          throw notYet;
        }
      } catch (InterruptedException e) {
        throw Unchecked.rethrow(e);
      }
    }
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
