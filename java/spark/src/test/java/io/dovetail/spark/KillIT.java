package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.dovetail.testing.Await;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.spark.ExceptionFailure;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.TaskKilled;
import org.apache.spark.api.java.JavaPairRDD;
import org.junit.jupiter.api.Test;
import scala.Tuple2;

/** Tasks are killed at random points of writing, committing and reading. */
class KillIT {
  private static final int KILLS = Integer.getInteger("dovetail.kills", 40);
  private static final int MAPS = 4;
  private static final int PAIRS = 500;
  private static final BlockingQueue<Long> STARTED = new LinkedBlockingQueue<>();

  private static byte[] noise(int seed) {
    byte[] bytes = new byte[2000];
    new Random(seed).nextBytes(bytes);
    return bytes;
  }

  private static void runJob(TestSpark spark) {
    JavaPairRDD<Integer, byte[]> shuffled =
        spark
            .context
            .parallelize(Collections.nCopies(MAPS, 0), MAPS)
            .flatMapToPair(
                unused -> {
                  STARTED.add(TaskContext.get().taskAttemptId());
                  return IntStream.range(0, PAIRS)
                      .mapToObj(n -> new Tuple2<>(n, noise(n)))
                      .iterator();
                })
            .partitionBy(new HashPartitioner(4));
    long intact =
        shuffled
            .mapPartitionsToPair(
                pairs -> {
                  STARTED.add(TaskContext.get().taskAttemptId());
                  return pairs;
                })
            .filter(pair -> Arrays.equals(noise(pair._1()), pair._2()))
            .count();
    assertEquals(MAPS * PAIRS, intact);
    spark
        .context
        .sc()
        .cleaner()
        .get()
        .doCleanupShuffle(Numbers.dependency(shuffled).shuffleId(), true);
  }

  private static boolean hasKilledEnough(TestSpark spark) {
    List<String> kinds =
        spark.tasks().stream()
            .filter(end -> end.reason() instanceof TaskKilled)
            .map(end -> end.taskType())
            .toList();
    return kinds.size() >= KILLS && kinds.containsAll(List.of("ShuffleMapTask", "ResultTask"));
  }

  @Test
  void onlyTheKilledTaskFailsAndItLeavesNothing() throws Exception {
    try (TestSpark spark = TestSpark.local()) {
      // Loads every class first: the JVM's class loaders do not all survive interrupts.
      runJob(spark);
      spark.forgetTasks();
      runJob(spark);
      int taskMillis = (int) spark.total(task -> task.executorRunTime()) / spark.tasks().size();
      STARTED.clear();
      CompletableFuture<Void> jobs =
          CompletableFuture.runAsync(
              () -> {
                while (!hasKilledEnough(spark)) {
                  runJob(spark);
                }
              });
      Random random = new Random(1);
      while (!jobs.isDone()) {
        Long task = STARTED.poll(20, TimeUnit.MILLISECONDS);
        // Some tasks are spared, so that jobs advance however slow the machine is.
        if (task != null && STARTED.size() < 2 && random.nextInt(4) > 0) {
          LockSupport.parkNanos(1000L * random.nextInt(1000 * (taskMillis + 1)));
          spark.context.sc().killTaskAttempt(task, random.nextBoolean(), "a test");
        }
      }
      jobs.get();

      assertEquals(List.of(), spark.fetchFailures());
      assertEquals(List.of(), spark.endings(ExceptionFailure.class));
      Await.until("native memory is free", () -> TestSpark.counter("memory.used") == 0);
      Await.until("the root is empty", () -> spark.objects().isEmpty());
    }
  }
}
