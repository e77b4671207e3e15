package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.udf;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Large shuffles pass through one executor with a 1 GiB heap, within 2 GiB of resident memory. */
class LargeIT {
  private static final int ROW_BYTES = 64 << 10;
  private static TestSpark spark;

  @BeforeAll
  static void start() {
    spark =
        TestSpark.cluster(
            1,
            2,
            ".memory=256MB",
            "spark.task.maxFailures=1",
            // The whole heap is resident from the start, as it would be on a busy executor.
            "spark.executor.extraJavaOptions=-Xms1g -XX:+AlwaysPreTouch");
  }

  @AfterAll
  static void stop() {
    spark.close();
  }

  @AfterEach
  void executorStayedSmall() throws Exception {
    Path status = Path.of("/proc/" + TestSpark.executors().get(0).pid() + "/status");
    long peakMib =
        Long.parseLong(Files.readString(status).replaceAll("(?s).*VmHWM:\\s*(\\d+).*", "$1")) >> 10;
    System.out.println("The executor's peak resident memory so far: " + peakMib + " MiB");
    assertTrue(peakMib < 2048);
    assertEquals(List.of(), spark.fetchFailures());
  }

  private static byte[] noise(long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    ByteBuffer bytes = ByteBuffer.allocate(ROW_BYTES);
    while (bytes.hasRemaining()) {
      bytes.putLong(random.nextLong());
    }
    return bytes.array();
  }

  @Test
  void oneMapWritesOnePartitionOfOverFourGibibytes() {
    long rows = (4L << 30) / ROW_BYTES + 2000;
    var noise = udf((UDF1<Long, byte[]>) LargeIT::noise, DataTypes.BinaryType).asNondeterministic();
    spark.forgetTasks();
    Row found =
        spark
            .sql()
            .range(0, rows, 1, 1)
            .withColumn("noise", noise.apply(col("id")))
            .repartition(1)
            .withColumn("expected", noise.apply(col("id")))
            .selectExpr("count_if(noise = expected)", "count(*)", "sum(id)")
            .first();
    assertEquals(
        List.of(rows, rows, rows * (rows - 1) / 2),
        List.of(found.get(0), found.get(1), found.get(2)));
    assertTrue(spark.total(task -> task.shuffleReadMetrics().totalBytesRead()) > 4L << 30);
  }

  @Test
  void aHundredThousandPartitionsAreEachReadByThemselves() {
    long rows = 2_000_000;
    spark.forgetTasks();
    Dataset<Row> shuffled =
        spark
            .sql()
            .range(0, rows, 1, 2)
            .selectExpr("id", "repeat(md5(string(id)), 4) as text")
            .repartition(100_000, col("id"))
            .coalesce(4);
    Row found =
        shuffled.selectExpr("count_if(text = repeat(md5(string(id)), 4))", "sum(id)").first();
    assertEquals(List.of(rows, rows * (rows - 1) / 2), List.of(found.get(0), found.get(1)));
    assertTrue(spark.total(task -> task.shuffleReadMetrics().totalBlocksFetched()) > 199_000);
  }
}
