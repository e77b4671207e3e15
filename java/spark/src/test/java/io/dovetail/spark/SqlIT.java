package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The path of Spark SQL's rows. */
class SqlIT {
  private static TestSpark spark;

  @BeforeAll
  static void start() {
    spark =
        TestSpark.local(
            "spark.sql.adaptive.enabled=false",
            "spark.sql.autoBroadcastJoinThreshold=-1",
            "spark.cleaner.referenceTracking=false");
  }

  @AfterAll
  static void stop() {
    spark.close();
  }

  @BeforeEach
  void forgetTasks() {
    spark.forgetTasks();
  }

  private static Dataset<Row> rows(long count, String... columns) {
    return spark.sql().range(0, count, 1, 3).selectExpr(columns);
  }

  private static List<String> sorted(Dataset<Row> rows) {
    return rows.collectAsList().stream().map(Row::toString).sorted().toList();
  }

  @Test
  void everyKindOfColumnComesBackUnchanged() {
    Dataset<Row> input =
        rows(
            5000,
            "id",
            "if(id % 7 = 0, null, -id * 1000003) as nullable",
            "id % 2 = 0 as flag",
            "id / 3 as fraction",
            "cast(id / 7 as decimal(38, 10)) as wide_decimal",
            "repeat('é', int(id % 40)) as text",
            "date_add(date'2020-01-01', int(id)) as day",
            "array(id, null, id + 1) as list",
            "map('key', string(id)) as pairs",
            "named_struct('a', id, 'b', string(id)) as nested");
    assertEquals(sorted(input), sorted(input.repartition(7, col("id"))));
  }

  @Test
  void rowsLargerThanABatchOrABlockComeBackBetweenSmallOnes() {
    Dataset<Row> input =
        rows(60, "id", "repeat(md5(string(id)), int(if(id % 10 = 3, id * 3000, 1))) as text");
    assertEquals(
        sorted(input.selectExpr("id", "md5(text)")),
        sorted(input.repartition(2, col("text")).selectExpr("id", "md5(text)")));
  }

  @Test
  void rowsWithoutColumnsAndEmptyInputsAreCounted() {
    assertEquals(100_000, rows(100_000, "id").repartition(3).count());
    assertEquals(0, rows(100, "id").where("rand(1) > 2").repartition(3, col("id")).count());
  }

  @Test
  void joinAggregationAndSortGiveTheKnownAnswer() {
    Dataset<Row> facts = rows(30_000, "id % 100 as key", "id as amount");
    Dataset<Row> groups = rows(100, "id as key", "id % 10 as grp");
    List<Long> sums =
        facts
            .join(groups, "key")
            .groupBy("grp")
            .sum("amount")
            .orderBy("grp")
            .collectAsList()
            .stream()
            .map(row -> row.getLong(1))
            .toList();
    assertEquals(
        LongStream.range(0, 10)
            .mapToObj(grp -> LongStream.range(0, 30_000).filter(id -> id % 10 == grp).sum())
            .toList(),
        sums);
  }

  @Test
  void nothingIsLostWhereSparkKeepsOnlyAverageSizes() {
    Dataset<Row> input = rows(4000, "id");
    assertEquals(sorted(input), sorted(input.repartition(2500, col("id")).coalesce(2)));
  }

  @Test
  void aRowStaysValidWhileSparkAsksForTheNext() {
    List<Long> sums =
        rows(100_000, "id")
            .repartition(2, col("id"))
            .queryExecution()
            .toRdd()
            .toJavaRDD()
            .mapPartitions(
                rows -> {
                  long sum = 0;
                  while (rows.hasNext()) {
                    InternalRow row = rows.next();
                    rows.hasNext();
                    rows.hasNext();
                    sum += row.getLong(0) * row.getLong(0);
                  }
                  return List.of(sum).iterator();
                })
            .collect();
    assertEquals(LongStream.range(0, 100_000).map(id -> id * id).sum(), sums.get(0) + sums.get(1));
  }

  @Test
  void metricsMatchTheRowsAndTheStore() throws Exception {
    List<Path> before = spark.objects();
    Dataset<Row> shuffled = rows(50_000, "id", "xxhash64(id)").repartition(5, col("id"));
    assertEquals(50_000, shuffled.collectAsList().size());

    ShuffleExchangeExec exchange = (ShuffleExchangeExec) shuffled.queryExecution().executedPlan();
    assertEquals(50_000 * 24, exchange.metrics().apply("dataSize").value());
    assertEquals(50_000, exchange.metrics().apply("shuffleRecordsWritten").value());
    assertEquals(50_000, exchange.metrics().apply("recordsRead").value());
    assertEquals(50_000, spark.total(task -> task.shuffleWriteMetrics().recordsWritten()));
    assertEquals(50_000, spark.total(task -> task.shuffleReadMetrics().recordsRead()));
    assertEquals(3 * 5, spark.total(task -> task.shuffleReadMetrics().totalBlocksFetched()));
    long written = spark.total(task -> task.shuffleWriteMetrics().bytesWritten());
    assertEquals(written, spark.total(task -> task.shuffleReadMetrics().totalBytesRead()));
    assertTrue(spark.total(task -> task.shuffleWriteMetrics().writeTime()) > 0);
    assertTrue(spark.total(task -> task.peakExecutionMemory()) > 0);

    List<Path> objects = new ArrayList<>(spark.objects());
    objects.removeAll(before);
    assertEquals(3, objects.size());
    long stored = 0;
    for (Path object : objects) {
      stored += Files.size(object);
    }
    assertTrue(written < stored && stored < written + 3 * 1024, written + " of " + stored);
  }

  @Test
  void aReaderThatALimitAbandonsGivesBackItsMemory() {
    Dataset<Row> shuffled = rows(500_000, "xxhash64(id) as hash").repartition(2, col("hash"));
    assertEquals(3, shuffled.limit(3).collectAsList().size());
    long read = spark.total(task -> task.shuffleReadMetrics().recordsRead());
    assertTrue(read >= 3 && read < 10, read + " records read");
    Await.until("native memory is free", () -> TestSpark.counter("memory.used") == 0);
  }
}
