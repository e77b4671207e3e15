package io.dovetail.workloads;

import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.udf;

import java.nio.file.Path;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.types.DataTypes;

/**
 * The rows that jobs shuffle.
 *
 * @param size scales each job's rows
 * @param share the part of a job's maps that run. Each keeps its size, so that a warm-up takes the
 *     same paths as the whole job.
 */
record Inputs(SparkSession spark, Path data, double size, double share) {
  private static final int MAPS = 16;
  private static final int NOISE_LONGS = 8;
  private static final int NOISE_BYTES = 192;

  /** TPC-H's lineitem at scale 2 has 16 files, and each makes a map of 750,000 rows. */
  Dataset<Row> lineitem(int files) {
    spark.conf().set("spark.sql.files.maxPartitionBytes", "1g");
    spark.conf().set("spark.sql.files.openCostInBytes", "1g");
    Path folder = data.resolve("tpch-2-lineitem/lineitem");
    return spark
        .read()
        .parquet(
            IntStream.rangeClosed(1, (int) Math.ceil(files * size * share))
                .mapToObj(file -> folder.resolve("lineitem." + file + ".parquet").toString())
                .toArray(String[]::new));
  }

  /** Like a web log: a token, an address, free text and two short labels. */
  Dataset<Row> strings(int files) {
    return lineitem(files)
        .selectExpr(
            "hex(xxhash64(l_orderkey)) AS session",
            "concat('https://shop.example/parts/', l_partkey, '?supplier=', l_suppkey) AS url",
            "l_comment",
            "l_shipinstruct",
            "l_shipmode");
  }

  /** A serial id and a scattered amount, so that the rows do not compress to nothing. */
  Dataset<Row> narrow(long rows) {
    return ids(rows).selectExpr("id", "xxhash64(id) & 1048575 AS amount");
  }

  /** Random in both parts of a row: the fixed fields, and the tail of variable length. */
  Dataset<Row> noise(long rows) {
    Dataset<Row> table = ids(rows).toDF();
    for (int field = 0; field < NOISE_LONGS; field++) {
      table = table.selectExpr("*", "xxhash64(id, " + field + ") AS n" + field);
    }
    UDF1<Long, byte[]> randomBytes =
        seed -> {
          byte[] bytes = new byte[NOISE_BYTES];
          new SplittableRandom(seed).nextBytes(bytes);
          return bytes;
        };
    return table
        .withColumn("tail", udf(randomBytes, DataTypes.BinaryType).apply(col("n0")))
        .drop("id");
  }

  Dataset<Long> ids(long rows) {
    int maps = (int) Math.ceil(MAPS * share);
    return spark.range(0, count(rows), 1, maps);
  }

  /** How many of a whole job's rows there are. */
  long count(long rows) {
    return Math.max(1, Math.round(rows * size * Math.ceil(MAPS * share) / MAPS));
  }
}
