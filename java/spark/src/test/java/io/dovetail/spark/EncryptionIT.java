package io.dovetail.spark;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.spark.conf.ClientSettings;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.SparkException;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.executor.TempShuffleReadMetrics;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Spark's I/O encryption covers objects and spills. */
class EncryptionIT {
  private static final String TEXT = "a shuffled text";
  private static final int ROWS = 200_000;
  private static volatile List<String> spills;

  /** The run without encryption shows that the search would find the text. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void shuffledTextIsInTheStoreAndTheSpillsOnlyWithoutEncryption(boolean encrypted) {
    try (TestSpark spark =
        TestSpark.local(
            "spark.io.encryption.enabled=" + encrypted,
            "spark.sql.adaptive.enabled=false",
            "spark.cleaner.referenceTracking=false",
            ".compression=none",
            ".memory=16MiB")) {
      String local = spark.folder.resolve("local").toString();
      UDF1<Long, String> text =
          id -> {
            if (id == ROWS - 1) {
              spills = contents(openFilesUnder(local));
            }
            return TEXT.repeat(10) + id;
          };
      long intact =
          spark
              .sql()
              .range(0, ROWS, 1, 1)
              .withColumn(
                  "text",
                  functions.udf(text, DataTypes.StringType).asNondeterministic().apply(col("id")))
              .repartition(200, col("id"))
              .coalesce(1)
              .selectExpr("count_if(text = concat(repeat('" + TEXT + "', 10), id))")
              .first()
              .getLong(0);
      assertEquals(ROWS, intact);
      assertTrue(spark.total(task -> task.diskBytesSpilled()) > 0);
      assertTrue(spark.total(task -> task.peakExecutionMemory()) > 0);

      for (List<String> files : List.of(spills, contents(spark.objects()))) {
        assertTrue(files.stream().mapToLong(String::length).sum() > 1 << 20);
        assertEquals(!encrypted, files.stream().anyMatch(file -> file.contains(TEXT)));
      }
    }
  }

  /** A spill file may have no name, so this goes by the process's descriptors too. */
  private static List<Path> openFilesUnder(String folder) throws Exception {
    List<Path> files = new ArrayList<>(TestSpark.filesUnder(Path.of(folder)));
    try (Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"))) {
      descriptors
          .filter(fd -> TestSpark.io(() -> Files.readSymbolicLink(fd), fd).startsWith(folder))
          .forEach(files::add);
    }
    return files;
  }

  private static List<String> contents(List<Path> files) {
    return files.stream().map(f -> TestSpark.io(() -> Files.readString(f, ISO_8859_1))).toList();
  }

  @Test
  void aWrongKeyIsAnErrorAndNoFetchFailure() {
    try (TestSpark spark =
        TestSpark.local(
            "spark.io.encryption.enabled=true", "spark.io.encryption.keySizeBits=256")) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 2, 2);
      Numbers.assertComplete(2, shuffled.collect());
      ShuffleHandle handle = Numbers.dependency(shuffled).shuffleHandle();

      SparkException failure =
          assertThrows(
              SparkException.class,
              () ->
                  spark.context.parallelize(List.of(0), 1).foreach(x -> readWithOtherKey(handle)));
      assertTrue(failure.getMessage().contains("AccessDenied"), failure.getMessage());
      assertTrue(failure.getMessage().contains("key"), failure.getMessage());
      assertFalse(failure.getMessage().contains("ab".repeat(16)));
      assertEquals(List.of(), spark.fetchFailures());
    }
  }

  private static void readWithOtherKey(ShuffleHandle handle) {
    DovetailShuffleManager other =
        new DovetailShuffleManager(
            SparkEnv.get()
                .conf()
                .clone()
                .set(ClientSettings.PREFIX + "encryption.key", "ab".repeat(32)),
            false);
    try {
      other
          .getReader(handle, 0, 2, 0, 1, TaskContext.get(), new TempShuffleReadMetrics())
          .read()
          .hasNext();
    } finally {
      other.stop();
    }
  }
}
