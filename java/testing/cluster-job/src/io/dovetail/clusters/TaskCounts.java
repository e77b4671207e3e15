package io.dovetail.clusters;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.spark.FetchFailed;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerTaskEnd;

/** What happened to the tasks and executors since one shuffle began. */
final class TaskCounts extends SparkListener {
  private final Set<Integer> finishedMaps = new HashSet<>();
  private final Set<String> mapHosts = new TreeSet<>();
  private final Set<String> reduceHosts = new TreeSet<>();
  private final List<String> taskFailures = new ArrayList<>();
  private final List<String> executorsRemoved = new ArrayList<>();
  private int mapsRunAgain;
  private int fetchFailures;

  @Override
  public synchronized void onTaskEnd(SparkListenerTaskEnd end) {
    if (end.reason() instanceof TaskFailedReason failure) {
      fetchFailures += failure instanceof FetchFailed ? 1 : 0;
      String firstLine = failure.toErrorString().lines().findFirst().orElse("");
      taskFailures.add(end.taskInfo().host() + ": " + firstLine);
    } else if (end.taskType().equals("ShuffleMapTask")) {
      mapsRunAgain += finishedMaps.add(end.taskInfo().partitionId()) ? 0 : 1;
      mapHosts.add(end.taskInfo().host());
    } else {
      reduceHosts.add(end.taskInfo().host());
    }
  }

  @Override
  public synchronized void onExecutorRemoved(SparkListenerExecutorRemoved removed) {
    executorsRemoved.add(removed.executorId() + ": " + removed.reason());
  }

  synchronized Map<String, Object> snapshot() {
    return new TreeMap<>(
        Map.of(
            "maps", finishedMaps.size(),
            "mapsRunAgain", mapsRunAgain,
            "fetchFailures", fetchFailures,
            "taskFailures", List.copyOf(taskFailures),
            "executorsRemoved", List.copyOf(executorsRemoved),
            "mapHosts", List.copyOf(mapHosts),
            "reduceHosts", List.copyOf(reduceHosts)));
  }
}
