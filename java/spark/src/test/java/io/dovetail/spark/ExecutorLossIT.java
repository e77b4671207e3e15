package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Future;
import org.apache.spark.ExecutorLostFailure;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import scala.Tuple2;

/** Every executor process is killed, at each point of a job, and no finished map runs again. */
class ExecutorLossIT {
  private static final int MAPS = 12;
  private static TestSpark spark;
  private File gate;

  @BeforeAll
  static void start() {
    spark = TestSpark.cluster(2, 1, "spark.io.encryption.enabled=true");
  }

  @AfterAll
  static void stop() {
    try (TestSpark stopping = spark) {
      stopping.stop();
      assertEquals(List.of(), stopping.objects());
    }
  }

  @BeforeEach
  void prepare() {
    spark.forgetTasks();
    gate = spark.folder.resolve("gate-" + UUID.randomUUID()).toFile();
    assertTrue(gate.mkdir());
  }

  /** From a partition on, tasks sign in at their first pair, and wait until the gate is gone. */
  private static JavaPairRDD<Integer, String> heldFrom(
      int partition, JavaPairRDD<Integer, String> pairs, File gate) {
    return pairs.mapValues(
        text -> {
          if (TaskContext.getPartitionId() >= partition && gate.exists()) {
            new File(gate, "task-" + TaskContext.get().taskAttemptId()).createNewFile();
            while (gate.exists()) {
              Thread.sleep(20);
            }
          }
          return text;
        });
  }

  private void killBothOnceHeld(String taskType, int finished) {
    TestSpark.await("both executors are held", () -> gate.list().length == 2);
    TestSpark.await("the earlier tasks are in", () -> spark.finished(taskType) == finished);
    killBoth();
    assertTrue(gate.renameTo(new File(gate + "-open")));
  }

  private static void killBoth() {
    TestSpark.await(
        "both executors have registered",
        () -> spark.context.sc().getExecutorMemoryStatus().size() == 3);
    List<ProcessHandle> executors = TestSpark.executors();
    assertEquals(2, executors.size());
    executors.forEach(ProcessHandle::destroyForcibly);
    executors.forEach(executor -> executor.onExit().join());
  }

  private static void assertNoMapRanTwice(List<Tuple2<Integer, String>> result) {
    Numbers.assertComplete(MAPS, result);
    assertEquals(MAPS, spark.finishedMaps());
    assertEquals(List.of(), spark.fetchFailures());
  }

  @Test
  void duringTheMapStage() throws Exception {
    Future<List<Tuple2<Integer, String>>> job =
        heldFrom(6, Numbers.input(spark, MAPS), gate)
            .partitionBy(new HashPartitioner(4))
            .collectAsync();
    killBothOnceHeld("ShuffleMapTask", 6);
    assertNoMapRanTwice(job.get());
    assertEquals(2, spark.endings(ExecutorLostFailure.class).size());
  }

  @Test
  void afterTheMapStage() {
    JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, MAPS, 4);
    shuffled.first();
    killBoth();
    assertNoMapRanTwice(shuffled.collect());
  }

  @Test
  void duringTheReduceStage() throws Exception {
    Future<List<Tuple2<Integer, String>>> job =
        heldFrom(3, Numbers.shuffled(spark, MAPS, 8), gate).collectAsync();
    killBothOnceHeld("ResultTask", 3);
    assertNoMapRanTwice(job.get());
    assertEquals(2, spark.endings(ExecutorLostFailure.class).size());
  }
}
