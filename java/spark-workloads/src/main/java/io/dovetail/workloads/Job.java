package io.dovetail.workloads;

import static org.apache.spark.sql.functions.col;

import java.nio.file.Path;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The jobs that are timed on both shuffles. */
enum Job {
  DEMO(200),
  WIDE_200(200),
  WIDE_2000(2000),
  NARROW_200(200),
  NARROW_2000(2000);

  private static final int MAPS = 16;
  private static final long NARROW_ROWS = 50_000_000;
  static final String DEMO_QUERY =
      """
      SELECT o_orderpriority AS priority,
             count(*) AS items,
             count(DISTINCT o_custkey) AS customers,
             count_if(l_receiptdate > l_commitdate) AS late_items,
             round(sum(l_extendedprice * (1 - l_discount)), 2) AS revenue
      FROM lineitem JOIN orders ON l_orderkey = o_orderkey
      GROUP BY priority
      ORDER BY priority""";

  private final int partitions;

  Job(int partitions) {
    this.partitions = partitions;
  }

  boolean isWide() {
    return this == WIDE_200 || this == WIDE_2000;
  }

  Dataset<Row> plan(SparkSession spark, Path data) {
    if (this == DEMO) {
      spark.read().parquet(data.resolve("orders").toString()).createOrReplaceTempView("orders");
      spark.read().parquet(data.resolve("lineitem").toString()).createOrReplaceTempView("lineitem");
      return spark.sql(DEMO_QUERY);
    }
    spark.conf().set("spark.sql.adaptive.enabled", "false");
    return isWide()
        ? wideRows(spark, data).repartition(partitions, col("l_orderkey"))
        : narrowRows(spark).repartition(partitions, col("id"));
  }

  private static Dataset<Row> wideRows(SparkSession spark, Path data) {
    // One map for each of the 16 files.
    spark.conf().set("spark.sql.files.maxPartitionBytes", "1g");
    spark.conf().set("spark.sql.files.openCostInBytes", "1g");
    return spark.read().parquet(data.resolve("lineitem").toString());
  }

  /** A serial id and a scattered amount, so that the rows do not compress to nothing. */
  private static Dataset<Row> narrowRows(SparkSession spark) {
    return spark
        .range(0, NARROW_ROWS, 1, MAPS)
        .selectExpr("id", "xxhash64(id) & 1048575 AS amount");
  }
}
