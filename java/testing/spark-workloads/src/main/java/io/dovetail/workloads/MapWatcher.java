package io.dovetail.workloads;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.StageInfo;

/** Counts finished maps and failed tasks. The counts are complete once Spark has stopped. */
final class MapWatcher extends SparkListener {
  private record FinishedMap(int shuffle, int map) {}

  private final Map<Integer, Integer> shuffleOfStage = new HashMap<>();
  private final Set<FinishedMap> finished = new HashSet<>();
  private int reruns;
  private int failedTasks;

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
    } else if (shuffle != null
        && event.reason() instanceof org.apache.spark.Success$
        && !finished.add(new FinishedMap(shuffle, event.taskInfo().partitionId()))) {
      reruns++;
    }
  }

  synchronized int finishedMaps() {
    return finished.size();
  }

  /** How often a map that had finished ran to its end again. */
  synchronized int reruns() {
    return reruns;
  }

  synchronized int failedTasks() {
    return failedTasks;
  }
}
