package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.Batch;
import io.dovetail.Client;
import io.dovetail.Reader;
import io.dovetail.Tracker;
import io.dovetail.Writer;
import io.dovetail.spark.compat.OutputAddress;
import io.dovetail.testing.Await;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaPairRDD;
import org.junit.jupiter.api.Test;

/** Objects, memory and threads go when Spark is done with them, and no sooner. */
class CleanUpIT {
  @Test
  void aDroppedShuffleIsDeletedAndTheRestWhenSparkStops() {
    try (TestSpark spark = TestSpark.local()) {
      JavaPairRDD<Integer, String> kept = Numbers.shuffled(spark, 3, 2);
      Numbers.assertComplete(3, kept.collect());
      Numbers.assertComplete(2, Numbers.shuffled(spark, 2, 2).collect());

      Await.until(
          "the unreachable shuffle is deleted",
          () -> {
            System.gc();
            return spark.objects(1).isEmpty();
          });
      assertEquals(List.of(0, 0, 0), internedShuffles());
      spark.forgetTasks();
      Numbers.assertComplete(3, kept.collect());
      assertEquals(0, spark.finishedMaps());

      spark.stop();
      assertArrayEquals(new String[0], spark.root.toFile().list());
      assertEquals(List.of(), internedShuffles());
    }
  }

  private static List<Integer> internedShuffles() {
    return OutputAddress.interned().keySet().stream()
        .filter(address -> address.topologyInfo().isDefined())
        .map(address -> OutputAddress.location(address).shuffle())
        .toList();
  }

  @Test
  void aShuffleServiceThatIsLeftOnIsNotAskedToDelete() throws Exception {
    try (ServerSocket service = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        TestSpark spark =
            TestSpark.local(
                "spark.shuffle.service.enabled=true",
                "spark.shuffle.service.port=" + service.getLocalPort(),
                "spark.shuffle.service.removeShuffle=true")) {
      Numbers.assertComplete(2, Numbers.shuffled(spark, 2, 2).collect());
      spark.context.sc().shuffleDriverComponents().removeShuffle(0, true);
      assertEquals(List.of(), spark.objects());
    }
  }

  @Test
  void aMapThatFailsLeavesNoObjectAndNoMemory() {
    try (TestSpark spark = TestSpark.local()) {
      JavaPairRDD<Integer, String> failing =
          Numbers.input(spark, 1)
              .mapValues(text -> text.repeat(1 / (text.endsWith("199") ? 0 : 1) * 1000))
              .partitionBy(new HashPartitioner(2));
      assertThrows(SparkException.class, failing::count);
      Await.until("native memory is free", () -> TestSpark.counter("memory.used") == 0);
      assertEquals(List.of(), spark.objects());
    }
  }

  @Test
  void anotherApplicationWithTheSameIdIsLeftAlone() {
    try (TestSpark spark = TestSpark.local();
        Client client = new Client(Map.of("root", spark.root.toString()));
        Tracker twin = Tracker.create(client, spark.context.sc().applicationId());
        Writer writer = client.writer(twin.registerShuffle(0, 1, 1), 0, 0)) {
      writer.write(0, new byte[] {42}, 0, 1);
      twin.register(writer.commit().location());

      Numbers.assertComplete(1, Numbers.shuffled(spark, 1, 1).collect());
      spark.stop();

      assertEquals(1, spark.objects().size());
      Batch batch = new Batch(0, 1);
      try (Reader reader = client.reader(twin.plan(0, 0, 1, 0, 1))) {
        assertTrue(reader.read(batch));
      }
      assertArrayEquals(new byte[] {42}, batch.data());
    }
  }

  @Test
  void sparkCanRestartInOneJvmAndLeavesNoNativeThread() {
    for (int round = 0; round < 3; round++) {
      try (TestSpark spark = TestSpark.local()) {
        Numbers.assertComplete(2, Numbers.shuffled(spark, 2, 2).collect());
        assertTrue(dovetailThreads() > 0);
      }
    }
    Await.until("Dovetail's threads have ended", () -> dovetailThreads() == 0);
  }

  private static long dovetailThreads() {
    try (Stream<Path> threads = TestSpark.io(() -> Files.list(Path.of("/proc/self/task")))) {
      return threads
          .map(thread -> TestSpark.io(() -> Files.readString(thread.resolve("comm")), ""))
          .filter(name -> name.startsWith("dovetail"))
          .count();
    }
  }
}
