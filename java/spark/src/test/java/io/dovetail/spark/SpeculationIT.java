package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;

/** Spark's own speculation, while uploads go on behind their tasks. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class SpeculationIT {
  private static final int MAPS = 8;

  private final S3Server server = new S3Server();
  private TestSpark spark;
  private Process onOtherHost;

  @BeforeAll
  void start() throws IOException {
    spark =
        TestSpark.cluster(
            1,
            1,
            S3Settings.withDefaults(
                server,
                ".request.timeout=1h",
                "spark.speculation=true",
                // Only a stage's last task gets a twin.
                "spark.speculation.quantile=" + (MAPS - 1.0) / MAPS,
                "spark.speculation.multiplier=1",
                "spark.speculation.efficiency.enabled=false",
                "spark.cleaner.referenceTracking.blocking.shuffle=true"));
    onOtherHost = startExecutor("127.0.0.2");
    spark.awaitExecutors(2);
  }

  /** Spark puts no twin on the host of the first attempt, and a local cluster has one host. */
  private Process startExecutor(String host) throws IOException {
    SparkConf conf = spark.context.getConf();
    String driver = conf.get("spark.driver.host") + ":" + conf.get("spark.driver.port");
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    command.add("org.apache.spark.executor.CoarseGrainedExecutorBackend");
    command.addAll(List.of("--driver-url", "spark://CoarseGrainedScheduler@" + driver));
    command.addAll(List.of("--executor-id", "100", "--hostname", host, "--cores", "1"));
    command.addAll(List.of("--app-id", conf.getAppId()));
    ProcessBuilder executor = new ProcessBuilder(command).directory(spark.folder.toFile());
    executor.environment().put("CLASSPATH", System.getProperty("java.class.path"));
    return executor.inheritIO().start();
  }

  @AfterAll
  void stop() {
    try (server) {
      spark.close();
      assertEquals(List.of(List.of(), List.of()), List.of(server.keys(), server.uploads()));
    } finally {
      onOtherHost.destroyForcibly().onExit().join();
    }
  }

  @AfterEach
  void dropShuffle() {
    assertEquals(List.of(), spark.fetchFailures());
    assertTrue(spark.tasks().stream().anyMatch(end -> end.taskInfo().speculative()));
    var context = spark.context.sc();
    context.cleaner().get().doCleanupShuffle(context.newShuffleId() - 1, true);
    server.awaitEmpty();
    spark.forgetTasks();
  }

  @Test
  void aTwinReplacesAStraggler() {
    var input =
        Noise.input(spark, MAPS)
            .mapToPair(
                pair -> {
                  TaskContext task = TaskContext.get();
                  if (task.attemptNumber() == 0 && pair._1() == Noise.PER_MAP / 2) {
                    Await.until("the twin has won", task::isInterrupted);
                  }
                  return pair;
                });
    Noise.assertComplete(MAPS, input.partitionBy(new HashPartitioner(4)));
  }

  @Test
  void theTwinOfATaskThatWaitsForAnothersUploadWaitsToo() throws Exception {
    int shuffle = spark.context.sc().newShuffleId() + 1;
    server.fault("hold-request on=put key=/" + shuffle + "/0-");
    var job = Noise.shuffled(spark, MAPS, 4).collectAsync();
    // All maps but the first, and the last one twice.
    Await.until("the twin has uploaded", () -> server.keys().size() == MAPS);
    // Long enough for a twin that was let go to be heard of.
    Thread.sleep(1000);
    assertEquals(MAPS - 1, spark.finishedMaps());
    assertFalse(job.isDone());
    server.clear();
    Noise.assertComplete(MAPS, job.get());
  }
}
