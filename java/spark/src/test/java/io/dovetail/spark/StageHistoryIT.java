package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.dovetail.spark.damage.StageHistory;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.StageInfo;
import org.junit.jupiter.api.Test;

/** What the driver learns from the scheduler's events, and what it does without them. */
class StageHistoryIT {
  /** What was known of a stage when an attempt of it had ended. */
  private record Known(int stage, Set<Integer> inputs, int failures) {}

  @Test
  void skippedInputsAndFailuresInARowAreKnownUntilTheJobEnds() {
    try (TestSpark spark = TestSpark.local()) {
      JavaPairRDD<Integer, String> both =
          Numbers.shuffled(spark, 2, 1).union(Numbers.shuffled(spark, 2, 2));
      both.count();
      spark.forgetTasks();
      StageHistory history = new StageHistory();
      List<Known> readers = new CopyOnWriteArrayList<>();
      spark.context.sc().addSparkListener(history);
      spark
          .context
          .sc()
          .addSparkListener(
              new SparkListener() {
                @Override
                public void onStageCompleted(SparkListenerStageCompleted event) {
                  StageInfo ended = event.stageInfo();
                  int id = ended.stageId();
                  if (ended.shuffleDepId().isEmpty()) {
                    readers.add(
                        new Known(
                            id,
                            history.inputsOf(id),
                            history.failuresBefore(id, ended.attemptNumber() + 1)));
                  }
                }
              });
      Damage.DELETED.applyTo(spark.objects(0).get(0));
      assertEquals(4 * Numbers.PER_MAP, both.count());
      spark.forgetTasks();

      int stage = readers.get(0).stage();
      assertEquals(
          List.of(new Known(stage, Set.of(0, 1), 1), new Known(stage, Set.of(0, 1), 0)), readers);
      assertEquals(Set.of(), history.inputsOf(stage));
    }
  }

  @Test
  void corruptObjectsAreReplacedThoughNoEventArrives() {
    try (TestSpark spark = TestSpark.local()) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 20, 2);
      shuffled.count();
      List<Object> histories = new ArrayList<>(spark.context.sc().listenerBus().listeners());
      histories.removeIf(listener -> !(listener instanceof StageHistory));
      assertEquals(1, histories.size());
      spark.context.sc().removeSparkListener((StageHistory) histories.get(0));

      spark.objects().forEach(Damage.FLIPPED::applyTo);
      Numbers.assertComplete(20, shuffled.collect());
    }
  }
}
