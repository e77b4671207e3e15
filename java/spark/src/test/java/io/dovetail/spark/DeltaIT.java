package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Delta Lake, whose optimized writes fetch blocks without asking the shuffle manager. */
class DeltaIT {
  private static final int MAPS = 6;
  private static final int ROWS = 36_000;
  private static final AtomicBoolean DAMAGED = new AtomicBoolean();

  private static String[] withDelta(String... more) {
    return Stream.concat(
            Stream.of(
                "spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension",
                "spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
                // Objects are counted after the write, when a collection could release the shuffle.
                "spark.cleaner.referenceTracking=false",
                "spark.databricks.delta.snapshotPartitions=2"),
            Stream.of(more))
        .toArray(String[]::new);
  }

  private static Dataset<Row> rows(TestSpark spark) {
    return spark
        .sql()
        .range(0, ROWS, 1, MAPS)
        .selectExpr("id", "id % 3 as part", "sha2(string(id), 512) as text");
  }

  private static Path write(TestSpark spark, Dataset<Row> rows) {
    Path table = spark.folder.resolve("table");
    rows.write()
        .format("delta")
        .option("optimizeWrite", "true")
        .partitionBy("part")
        .save(table.toString());
    return table;
  }

  private static List<Path> dataFiles(Path table) {
    return TestSpark.filesUnder(table).stream()
        .filter(file -> file.toString().endsWith(".parquet"))
        .toList();
  }

  /** Reads the files as plain Parquet, which is quicker than through Delta's log. */
  private static void assertComplete(TestSpark spark, Path table) {
    List<Long> ids =
        spark
            .sql()
            .read()
            .parquet(table.toString())
            .where("part = id % 3 and text = sha2(string(id), 512)")
            .select("id")
            .collectAsList()
            .stream()
            .map(row -> row.getLong(0))
            .toList();
    assertEquals(ROWS, ids.size());
    assertEquals(ROWS, ids.stream().distinct().count());
  }

  @Test
  void aTableIsWrittenMergedIntoAndCompacted() {
    try (TestSpark spark =
        TestSpark.local(withDelta("spark.databricks.delta.optimizeWrite.enabled=true"))) {
      Path folder = spark.folder.resolve("table");
      spark.sql().range(10).write().format("delta").save(folder.toString());
      assertEquals(1, dataFiles(folder).size());
      String table = "delta.`" + folder + "`";
      spark
          .sql()
          .sql(
              "merge into "
                  + table
                  + " t using (select * from range(5, 15)) s on t.id = s.id"
                  + " when matched then delete when not matched then insert *");
      spark.sql().sql("insert into " + table + " select * from range(20, 22)");
      spark.sql().sql("optimize " + table);
      assertEquals(
          "[[0], [1], [2], [3], [4], [10], [11], [12], [13], [14], [20], [21]]",
          spark.sql().sql("select id from " + table + " order by id").collectAsList().toString());
      assertEquals(List.of(), spark.fetchFailures());
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "spark.io.encryption.enabled=true",
        "spark.shuffle.compress=false",
        "spark.reducer.maxSizeInFlight=1m",
        ".merge=always"
      })
  void anOptimizedWriteMakesOneFileForEachPartition(String setting) {
    try (TestSpark spark = TestSpark.local(withDelta(setting))) {
      Path table = write(spark, rows(spark));
      assertEquals(3, dataFiles(table).size());
      assertEquals(
          spark.total(task -> task.shuffleWriteMetrics().bytesWritten()),
          spark.total(task -> task.shuffleReadMetrics().totalBytesRead()));
      assertComplete(spark, table);
      spark.stop();
      assertEquals(List.of(), spark.objects());
    }
  }

  @Test
  void aPartitionIsCutIntoBinsAndALostObjectRerunsItsMap() {
    try (TestSpark spark =
        TestSpark.local(
            withDelta("spark.databricks.delta.optimizeWrite.binSize=1", "spark.task.cpus=2"))) {
      File root = spark.root.toFile();
      UDF1<Long, Long> damaging =
          id -> {
            if (TaskContext.getPartitionId() == MAPS - 1 && !DAMAGED.getAndSet(true)) {
              Damage.DELETED.applyTo(TestSpark.objectsUnder(root.toPath(), 0).get(0));
            }
            return id;
          };
      Path table =
          write(
              spark,
              rows(spark)
                  .withColumn("id", functions.udf(damaging, DataTypes.LongType).apply(col("id"))));
      assertFalse(spark.fetchFailures().isEmpty());
      assertEquals(MAPS, spark.objects(0).size(), "one map ran again");
      assertTrue(dataFiles(table).size() > 3);
      assertComplete(spark, table);
    }
  }

  @Test
  void anExecutorThatRanNoMapReadsThemAll() {
    String jars =
        Stream.concat(
                Stream.of(TestSpark.origin(DovetailShuffleManager.class)),
                TestSpark.filesUnder(Path.of(System.getProperty("dovetail.jars"))).stream()
                    .map(Path::toString))
            .collect(Collectors.joining(","));
    try (TestSpark spark = TestSpark.cluster(1, 1, withDelta("spark.jars=" + jars))) {
      Dataset<Row> rows = rows(spark);
      AtomicBoolean killed = new AtomicBoolean();
      spark
          .context
          .sc()
          .addSparkListener(
              new SparkListener() {
                @Override
                public void onStageCompleted(SparkListenerStageCompleted stage) {
                  if (stage.stageInfo().shuffleDepId().isDefined() && !killed.getAndSet(true)) {
                    TestSpark.executors().forEach(ProcessHandle::destroyForcibly);
                  }
                }
              });
      Path table = write(spark, rows);
      assertTrue(
          spark.tasks().stream()
              .anyMatch(
                  end ->
                      end.taskInfo().executorId().equals("1")
                          && end.taskMetrics().outputMetrics().recordsWritten() > 0));
      assertEquals(MAPS, spark.objects(0).size());
      assertEquals(List.of(), spark.fetchFailures());
      assertComplete(spark, table);
    }
  }
}
