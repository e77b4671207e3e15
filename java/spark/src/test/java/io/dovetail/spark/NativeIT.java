package io.dovetail.spark;

import static io.dovetail.spark.NativeSpark.ENGINE;
import static io.dovetail.spark.NativeSpark.MAPS;
import static io.dovetail.spark.NativeSpark.ROWS;
import static io.dovetail.spark.NativeSpark.WHOLE;
import static io.dovetail.spark.NativeSpark.plan;
import static io.dovetail.spark.NativeSpark.run;
import static io.dovetail.spark.NativeSpark.settings;
import static io.dovetail.spark.NativeSpark.summary;
import static io.dovetail.spark.NativeSpark.table;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Accelerator;
import io.dovetail.testing.Replay;
import io.dovetail.testing.S3Server;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The shuffles of Comet or Gluten, while nothing fails. */
class NativeIT {
  /** Settings that pick each of the engine's writers and readers. */
  static Stream<String> kinds() {
    return ENGINE == Accelerator.COMET
        ? Stream.of(
            "spark.comet.shuffle.mode=native",
            "spark.comet.shuffle.directRead.enabled=false",
            "spark.comet.shuffle.mode=jvm",
            "spark.comet.shuffle.mode=jvm spark.shuffle.sort.bypassMergeThreshold=1")
        : Stream.of(
            "spark.gluten.sql.columnar.shuffle.sort.partitions.threshold=4000",
            "spark.gluten.sql.columnar.shuffle.sort.partitions.threshold=1");
  }

  private static TestSpark start(String kind, String... more) {
    return TestSpark.local(
        settings(
            Stream.concat(Stream.of(kind.split(" ")), Stream.of(more)).toArray(String[]::new)));
  }

  @Test
  void theBytesGoThroughDovetailAndNoFileOfTheEngineIsLeft() {
    try (TestSpark spark = TestSpark.local(settings("spark.cleaner.referenceTracking=false"))) {
      assertEquals(WHOLE, run(summary(table(spark).repartition(8, col("id")))));
      long written = spark.total(task -> task.shuffleWriteMetrics().bytesWritten());
      assertTrue(written > ROWS * 10, written + " bytes");
      assertEquals(written, TestSpark.counter("bytes.compressed"));
      assertTrue(written > TestSpark.counter("bytes.uncompressed"), "They were compressed twice");
      assertEquals(written, spark.total(task -> task.shuffleReadMetrics().totalBytesRead()));
      assertEquals(ROWS + 8, spark.total(task -> task.shuffleWriteMetrics().recordsWritten()));
      assertEquals(MAPS + 8, spark.objects().size());
      assertEquals(List.of(), engineFiles(spark));

      Numbers.assertComplete(3, Numbers.shuffled(spark, 3, 2).collect());
      spark.stop();
      assertEquals(List.of(), TestSpark.filesUnder(spark.root));
    }
  }

  static List<Path> engineFiles(TestSpark spark) {
    return TestSpark.filesUnder(spark.folder.resolve("local")).stream()
        .filter(file -> file.getFileName().toString().startsWith("shuffle_"))
        .toList();
  }

  /** The run without encryption shows that the search would find the text. */
  @ParameterizedTest
  @MethodSource("kinds")
  void eachKindOfShuffleIsStoredAsTextOnlyWithoutEncryption(String kind) {
    for (boolean encrypted : List.of(false, true)) {
      try (TestSpark spark =
          start(kind, "spark.io.encryption.enabled=" + encrypted, "spark.shuffle.compress=false")) {
        Dataset<Row> query = summary(table(spark).repartition(8, col("id")));
        assertEquals(WHOLE, run(query));
        assertEquals(
            !encrypted,
            spark.objects().stream()
                .map(file -> TestSpark.io(() -> Files.readString(file, ISO_8859_1)))
                .anyMatch(stored -> stored.contains(NativeSpark.TEXT)),
            plan(query));
      }
    }
  }

  @Test
  void blocksOfSeveralRunsComeBackWholeFromMapsAndFromPacks() {
    for (String merge : List.of("off", "always")) {
      try (TestSpark spark =
          TestSpark.local(
              settings(
                  ".merge=" + merge,
                  ".writer.memory=1m",
                  "spark.cleaner.referenceTracking=false"))) {
        assertEquals(WHOLE, run(summary(table(spark).repartition(3, col("id")))));
        assertEquals(merge.equals("always"), !Packs.among(spark.objects()).isEmpty());
      }
    }
  }

  @Test
  void manySmallBlocksComeBackWhole() {
    try (TestSpark spark = TestSpark.local(settings())) {
      assertEquals(WHOLE, run(summary(table(spark).repartition(100, col("id")))));
    }
  }

  @Test
  void recordsAreCountedAsByTheEnginesOwnShuffle() {
    List<List<Long>> counts = new ArrayList<>();
    for (String manager : List.of(ENGINE.ownManager, ENGINE.dovetailManager)) {
      try (TestSpark spark = TestSpark.local(settings("spark.shuffle.manager=" + manager))) {
        assertEquals(WHOLE, run(summary(table(spark).repartition(8, col("id")))));
        counts.add(
            List.of(
                spark.total(task -> task.shuffleWriteMetrics().recordsWritten()),
                spark.total(task -> task.shuffleReadMetrics().recordsRead())));
      }
    }
    assertEquals(counts.get(0), counts.get(1));
  }

  @Test
  void smallAndEmptyOutputsStayOutOfTheStore() {
    try (TestSpark spark = TestSpark.local(settings(".inline.size"))) {
      Dataset<Row> few = table(spark).where("hash(id) = hash(7L)").repartition(3, col("id"));
      assertEquals("[1,7,1]", run(summary(few)));
      assertEquals(List.of(), spark.objects());
    }
  }

  @Test
  void adaptiveExecutionCoalescesSplitsSkewAndReadsLocally() {
    try (TestSpark spark =
        TestSpark.local(
            settings(
                "spark.sql.shuffle.partitions=40",
                "spark.sql.adaptive.advisoryPartitionSizeInBytes=400k",
                "spark.sql.adaptive.coalescePartitions.minPartitionSize=400k",
                "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes=500k"))) {
      Dataset<Row> facts = table(spark);
      Dataset<Row> keys = table(spark).select(col("id").as("key"));
      Dataset<Row> skewed = summary(facts.join(keys, "key"));
      assertEquals(WHOLE, run(skewed));
      assertTrue(plan(skewed).contains("coalesced and skewed"), plan(skewed));

      spark.sql().conf().set("spark.sql.adaptive.autoBroadcastJoinThreshold", "100m");
      Dataset<Row> broadcast = summary(facts.join(keys, "key"));
      assertEquals(WHOLE, run(broadcast));
      assertTrue(plan(broadcast).contains("AQEShuffleRead local"), plan(broadcast));
    }
  }

  @Test
  void tasksAreTracedToARemoteRootAndReplayWithoutTheEngine() throws Exception {
    try (S3Server server = new S3Server()) {
      String[] all =
          S3Settings.of(server, settings(".trace.root=s3://shuffle/debug", ".trace.task=1"));
      try (TestSpark spark = TestSpark.local(all)) {
        // Outside an SQL execution, a task has no query id.
        Dataset<Row> shuffled = table(spark).repartition(2, col("id"));
        assertEquals(ROWS, shuffled.queryExecution().toRdd().count());
        assertTrue(ENGINE.nativeExchanges(plan(shuffled)) > 0, plan(shuffled));
      }
      Map<String, String> own = new HashMap<>(server.settings("s3://shuffle/debug"));
      own.remove("root");
      String replayed = Replay.print(own, "run", "s3://shuffle/debug", "--query", "");
      assertEquals(
          2,
          replayed.lines().filter(it -> it.startsWith("The output matches: ")).count(),
          replayed);
    }
  }

  @Test
  void thePlainManagerIsRefusedWithTheRemedy() {
    String[] plain = settings("spark.shuffle.manager=" + DovetailShuffleManager.class.getName());
    Exception refused = assertThrows(Exception.class, () -> TestSpark.local(plain).close());
    String remedy = "spark.shuffle.manager=" + ENGINE.dovetailManager;
    assertTrue(refused.getMessage().contains(remedy), TestSpark.messages(refused));
  }
}
