package io.dovetail.workloads;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.StreamingQuery;

/** One batch of a stream that counts words: 10,000 of them, with 1,000 keys in 8 partitions. */
final class MicroBatch {
  private static StreamingQuery query;
  private static Path folder;
  private static int batches;

  private MicroBatch() {}

  static Supplier<Answer> prepare(SparkSession spark) {
    try {
      if (query == null) {
        start(spark);
      }
      var words = IntStream.range(0, 10_000).mapToObj(word -> "word " + word % 1000).toList();
      Path next = Files.write(folder.resolve("next"), words);
      return () -> {
        if (!next.toFile().renameTo(folder.resolve("input/" + batches++).toFile())) {
          throw new IllegalStateException("cannot move " + next);
        }
        query.processAllAvailable();
        return null;
      };
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (TimeoutException e) {
      throw new IllegalStateException(e);
    }
  }

  private static void start(SparkSession spark) throws IOException, TimeoutException {
    folder = Files.createTempDirectory("stream").toAbsolutePath();
    spark.conf().set("spark.sql.shuffle.partitions", 8);
    spark.conf().set("spark.sql.streaming.checkpointLocation", folder.resolve("state").toString());
    query =
        spark
            .readStream()
            .text(Files.createDirectory(folder.resolve("input")).toString())
            .groupBy("value")
            .count()
            .writeStream()
            .outputMode("update")
            .format("noop")
            .start();
  }

  /**
   * An idle stream polls its folder, which would take time from other jobs. The folder stays, since
   * executors go on writing snapshots of the state.
   */
  static void stop() throws TimeoutException {
    if (query != null) {
      query.stop();
      query = null;
    }
  }
}
