package io.dovetail.clusters;

import static org.apache.spark.sql.functions.col;

import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * A query that takes an executor's memory as real ones do, with generated code, a sort, and tasks
 * that read one shuffle while they write another. Its arguments are the rows and the maps.
 */
public final class SqlJob {
  public static void main(String[] arguments) {
    long rows = Long.parseLong(arguments[0]);
    int maps = Integer.parseInt(arguments[1]);
    SparkSession spark = SparkSession.builder().getOrCreate();
    try {
      Stream<String> noise = IntStream.range(0, 16).mapToObj(n -> "xxhash64(id, " + n + ") c" + n);
      Stream<String> columns = Stream.concat(Stream.of("id", "string(id) text"), noise);
      Dataset<Row> table = spark.range(0, rows, 1, maps).selectExpr(columns.toArray(String[]::new));
      // Dealing rows out in turn sorts them first. The sample keeps the two shuffles apart.
      Dataset<Row> shuffled =
          table.repartition(maps, col("c0")).sample(1.0).repartition(200).sample(1.0);
      Row found = digest(shuffled);
      Row expected = digest(table);
      if (!found.equals(expected) || found.getLong(0) != rows) {
        throw new IllegalStateException("WRONG ROWS: " + found + " came for " + expected);
      }
      System.out.println("SQL-JOB " + rows + " rows are right");
    } finally {
      spark.stop();
    }
  }

  private static Row digest(Dataset<Row> table) {
    return table.selectExpr("count(*)", "bit_xor(xxhash64(*))").first();
  }
}
