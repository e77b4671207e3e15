package io.dovetail.spark.task;

import java.util.HashMap;
import java.util.Map;
import org.apache.spark.TaskContext;

/** Names a task in its traces, by the numbers that Spark's UI shows. */
final class TaskLabels {
  private TaskLabels() {}

  static Map<String, String> of(TaskContext task) {
    Map<String, String> labels = new HashMap<>();
    labels.put("query", task.getLocalProperty("spark.sql.execution.id"));
    labels.put("stage", Integer.toString(task.stageId()));
    labels.put("stage-attempt", Integer.toString(task.stageAttemptNumber()));
    labels.put("task", Integer.toString(task.partitionId()));
    labels.put("attempt", Integer.toString(task.attemptNumber()));
    labels.put("tid", Long.toString(task.taskAttemptId()));
    return labels;
  }
}
