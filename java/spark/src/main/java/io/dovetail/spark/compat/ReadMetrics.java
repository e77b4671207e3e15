package io.dovetail.spark.compat;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

/**
 * Adds up a task's readers' metrics once, when it ends. Spark's sum visits every reader that the
 * task has opened, so one sum for each would be quadratic after a {@code coalesce}.
 */
public final class ReadMetrics implements TaskCompletionListener {
  private static final Set<TaskContext> WATCHED = ConcurrentHashMap.newKeySet();

  private ReadMetrics() {}

  /** Call this before adding a reader's own listener, since the last one added runs first. */
  public static void sumAtEnd(TaskContext context) {
    if (WATCHED.add(context)) {
      context.addTaskCompletionListener(new ReadMetrics());
    }
  }

  @Override
  public void onTaskCompletion(TaskContext context) {
    WATCHED.remove(context);
    context.taskMetrics().mergeShuffleReadMetrics();
  }
}
