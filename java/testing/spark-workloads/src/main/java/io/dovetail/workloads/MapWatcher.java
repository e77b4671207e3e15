package io.dovetail.workloads;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.scheduler.TaskInfo;

/** Counts finished maps and failed tasks. The counts are complete once Spark has stopped. */
final class MapWatcher extends SparkListener {
  private record FinishedMap(int shuffle, int map) {}

  private final Map<Integer, Integer> shuffleOfStage = new HashMap<>();
  private final Map<FinishedMap, TaskInfo> finished = new HashMap<>();
  private final Set<String> removedExecutors = new HashSet<>();
  private final Path root;
  private int lostUploads;
  private int reruns;
  private int failedTasks;
  private long bytesWritten;

  /** {@code root} is the folder in which the objects can be seen. */
  MapWatcher(Path root) {
    this.root = root;
  }

  @Override
  public synchronized void onExecutorRemoved(SparkListenerExecutorRemoved event) {
    removedExecutors.add(event.executorId());
  }

  @Override
  public synchronized void onStageSubmitted(SparkListenerStageSubmitted event) {
    StageInfo stage = event.stageInfo();
    if (stage.shuffleDepId().isDefined()) {
      shuffleOfStage.put(stage.stageId(), (Integer) stage.shuffleDepId().get());
    }
  }

  @Override
  public synchronized void onTaskEnd(SparkListenerTaskEnd event) {
    Integer shuffle = shuffleOfStage.get(event.stageId());
    if (event.taskInfo().failed()) {
      failedTasks++;
    } else if (shuffle != null && event.reason() instanceof org.apache.spark.Success$) {
      bytesWritten += event.taskMetrics().shuffleWriteMetrics().bytesWritten();
      FinishedMap map = new FinishedMap(shuffle, event.taskInfo().partitionId());
      TaskInfo earlier = finished.put(map, event.taskInfo());
      if (earlier != null && hasLostItsUpload(map, earlier)) {
        lostUploads++;
      } else if (earlier != null) {
        reruns++;
      }
    }
  }

  private boolean hasLostItsUpload(FinishedMap map, TaskInfo task) {
    String key = "/%d/%d-%d-".formatted(map.shuffle(), map.map(), task.taskId());
    return removedExecutors.contains(task.executorId())
        && Folders.contents(root).stream().noneMatch(file -> file.getPath().contains(key));
  }

  /** How often a map ran again because its executor died before the store had its object. */
  synchronized int lostUploads() {
    return lostUploads;
  }

  synchronized long bytesWritten() {
    return bytesWritten;
  }

  synchronized int finishedMaps() {
    return finished.size();
  }

  /** How often any other map that had finished ran to its end again. */
  synchronized int reruns() {
    return reruns;
  }

  synchronized int failedTasks() {
    return failedTasks;
  }
}
