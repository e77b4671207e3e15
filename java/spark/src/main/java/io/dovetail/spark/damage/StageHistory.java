package io.dovetail.spark.damage;

import io.dovetail.spark.compat.SchedulerEvents;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;
import java.util.TreeMap;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.StageInfo;

/**
 * What the scheduler's events have told of the stages of running jobs.
 *
 * <p>Events come late, and a full queue drops them. So these facts decide only how many maps run
 * again, never which rows are read. Without them a stage seems nearer to its last attempt than it
 * is, and only the shuffle that a task has reported is made again.
 */
public final class StageHistory extends SparkListener {
  /** Reached only if the ends of many jobs were dropped. The oldest stages are then forgotten. */
  private static final int MAX_STAGES = 100_000;

  private final TreeMap<Integer, Stage> stages = new TreeMap<>();

  @Override
  public synchronized void onJobStart(SparkListenerJobStart job) {
    SchedulerEvents.inputsByStage(job)
        .forEach(
            (id, inputs) ->
                stages.computeIfAbsent(id, absent -> new Stage(inputs)).jobs.add(job.jobId()));
    while (stages.size() > MAX_STAGES) {
      stages.pollFirstEntry();
    }
  }

  @Override
  public synchronized void onStageCompleted(SparkListenerStageCompleted event) {
    StageInfo attempt = event.stageInfo();
    Stage stage = stages.get(attempt.stageId());
    if (stage != null && attempt.failureReason().isEmpty()) {
      stage.countedFrom = attempt.attemptNumber() + 1;
    }
  }

  @Override
  public synchronized void onJobEnd(SparkListenerJobEnd job) {
    stages.values().removeIf(stage -> stage.jobs.remove(job.jobId()) && stage.jobs.isEmpty());
  }

  /** The shuffles that a stage reads, or none if they are unknown. */
  public synchronized Set<Integer> inputsOf(int stageId) {
    Stage stage = stages.get(stageId);
    return stage == null ? Collections.emptySet() : Collections.unmodifiableSet(stage.inputs);
  }

  /**
   * The failures in a row that Spark holds against a stage. A stage also runs again to remake its
   * own lost output, and each success clears the count. An attempt not heard of counts as failed.
   */
  public synchronized int failuresBefore(int stageId, int attempt) {
    Stage stage = stages.get(stageId);
    return stage == null ? attempt : Math.max(0, attempt - stage.countedFrom);
  }

  private static final class Stage {
    final Set<Integer> inputs;
    final Set<Integer> jobs = new HashSet<>();

    /** The attempt after the last that succeeded. */
    int countedFrom;

    Stage(Set<Integer> inputs) {
      this.inputs = inputs;
    }
  }
}
