package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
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
import org.junit.jupiter.api.TestInstance;
import scala.Tuple2;

/** Every executor process is killed, at each point of a job, and no finished map runs again. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class ExecutorLossIT {
  TestSpark spark;
  private File gate;

  TestSpark open() {
    return TestSpark.cluster(2, 1, "spark.io.encryption.enabled=true");
  }

  int maps() {
    return 12;
  }

  @BeforeAll
  void start() {
    spark = open();
  }

  @AfterAll
  void stop() {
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
    Await.until("both executors are held", () -> gate.list().length == 2);
    Await.until("the earlier tasks are in", () -> spark.finished(taskType) == finished);
    killBoth();
    assertTrue(gate.renameTo(new File(gate + "-open")));
  }

  private void killBoth() {
    Await.until(
        "both executors have registered",
        () -> spark.context.sc().getExecutorMemoryStatus().size() == 3);
    List<ProcessHandle> executors = TestSpark.executors();
    assertEquals(2, executors.size());
    executors.forEach(ProcessHandle::destroyForcibly);
    executors.forEach(executor -> executor.onExit().join());
  }

  void assertNoMapRanTwice(
      JavaPairRDD<Integer, String> shuffled, List<Tuple2<Integer, String>> result) {
    Numbers.assertComplete(maps(), result);
    assertEquals(maps(), spark.finishedMaps());
    assertEquals(List.of(), spark.fetchFailures());
  }

  @Test
  void duringTheMapStage() throws Exception {
    JavaPairRDD<Integer, String> shuffled =
        heldFrom(maps() / 2, Numbers.input(spark, maps()), gate)
            .partitionBy(new HashPartitioner(4));
    Future<List<Tuple2<Integer, String>>> job = shuffled.collectAsync();
    killBothOnceHeld("ShuffleMapTask", maps() / 2);
    assertNoMapRanTwice(shuffled, job.get());
    assertEquals(2, spark.endings(ExecutorLostFailure.class).size());
  }

  @Test
  void afterTheMapStage() {
    JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, maps(), 4);
    shuffled.first();
    killBoth();
    assertNoMapRanTwice(shuffled, shuffled.collect());
  }

  @Test
  void duringTheReduceStage() throws Exception {
    JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, maps(), 8);
    Future<List<Tuple2<Integer, String>>> job = heldFrom(3, shuffled, gate).collectAsync();
    killBothOnceHeld("ResultTask", 3);
    assertNoMapRanTwice(shuffled, job.get());
    assertEquals(2, spark.endings(ExecutorLostFailure.class).size());
  }
}
