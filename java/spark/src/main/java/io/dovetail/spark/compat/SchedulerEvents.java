package io.dovetail.spark.compat;

import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.StageInfo;

/**
 * Gets the scheduler's events, and reads the parts of them that are private or differ by version.
 */
public final class SchedulerEvents {
  private static final Method STAGES = Reflection.method(SparkListenerJobStart.class, "stageInfos");
  private static final Method PARENTS = Reflection.method(StageInfo.class, "parentIds");

  private SchedulerEvents() {}

  /** On a queue of its own, which the application's slow listeners cannot delay or fill. */
  public static void listen(SparkContext context, SparkListener listener) {
    context.listenerBus().addToQueue(listener, "dovetail");
  }

  /** For each stage of a job, the shuffles that it reads. The job lists skipped stages too. */
  public static Map<Integer, Set<Integer>> inputsByStage(SparkListenerJobStart job) {
    List<StageInfo> stages = Reflection.list(STAGES, job, StageInfo.class);
    Map<Integer, Integer> written = new HashMap<>();
    for (StageInfo stage : stages) {
      if (stage.shuffleDepId().isDefined()) {
        written.put(stage.stageId(), (Integer) stage.shuffleDepId().get());
      }
    }
    Map<Integer, Set<Integer>> inputs = new HashMap<>();
    for (StageInfo stage : stages) {
      inputs.put(
          stage.stageId(),
          Reflection.list(PARENTS, stage, Integer.class).stream()
              .map(written::get)
              .filter(Objects::nonNull)
              .collect(Collectors.toSet()));
    }
    return inputs;
  }
}
