package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeoutException;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A stateful Structured Streaming query, which counts the words in a folder's files. */
class StreamingIT {
  @TempDir private Path folder;
  private int files;

  private StreamingQuery start(TestSpark spark) throws IOException, TimeoutException {
    spark.sql().conf().set("spark.sql.streaming.checkpointLocation", folder + "/checkpoints");
    return spark
        .sql()
        .readStream()
        .text(Files.createDirectories(folder.resolve("input")).toString())
        .groupBy("value")
        .count()
        .writeStream()
        .outputMode("complete")
        .format("memory")
        .queryName("counts")
        .start();
  }

  private void feed(StreamingQuery query, String words) throws IOException {
    Path file = Files.writeString(folder.resolve("next"), words.replace(' ', '\n'));
    Files.move(file, folder.resolve("input/" + files++));
    query.processAllAvailable();
  }

  private static List<String> counts(TestSpark spark) {
    return spark.sql().table("counts").collectAsList().stream()
        .map(Row::toString)
        .sorted()
        .toList();
  }

  @Test
  void countsOutliveTheirBatchesObjectsAndTheApplication() throws Exception {
    try (TestSpark spark =
        TestSpark.local("spark.sql.shuffle.partitions=2", "spark.cleaner.periodicGC.interval=2s")) {
      StreamingQuery query = start(spark);
      // Spark 4 holds on to the first batch for as long as the query runs.
      feed(query, "a");
      feed(query, "b a");
      feed(query, "b c a");
      assertEquals(List.of("[a,3]", "[b,2]", "[c,1]"), counts(spark));
      assertTrue(TestSpark.counter("bytes.read") > 0);
      Await.until("the second batch's objects are gone", () -> spark.objects(1).isEmpty());
      assertFalse(spark.objects(2).isEmpty(), "the query holds on to its latest batch");

      feed(query, "c");
      assertEquals(List.of("[a,3]", "[b,2]", "[c,2]"), counts(spark));
      query.stop();
      spark.stop();
      assertEquals(List.of(), spark.objects());
    }
    try (TestSpark spark = TestSpark.local()) {
      StreamingQuery query = start(spark);
      feed(query, "a d");
      query.stop();
      assertEquals(List.of("[a,4]", "[b,2]", "[c,2]", "[d,1]"), counts(spark));
    }
  }
}
