package io.dovetail.workloads;

import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** The ends of jobs whose rows are too many to collect. */
final class Sinks {
  private static final long MULTIPLIER = 0x9E3779B97F4A7C15L;

  private Sinks() {}

  static Answer discard(Dataset<Row> rows) {
    rows.write().format("noop").mode("overwrite").save();
    return null;
  }

  /** The count, and a hash of every row. The halves are summed apart, which cannot overflow. */
  static Answer hash(Dataset<Row> rows) {
    return Answer.of(
        rows.selectExpr("xxhash64(*) AS hash")
            .selectExpr("count(*)", "sum(shiftright(hash, 32))", "sum(hash & 4294967295)"));
  }

  static Answer hashWithPartitions(Dataset<Row> rows) {
    return hash(rows.selectExpr("*", "spark_partition_id()"));
  }

  /**
   * A polynomial of the rows' hashes. It depends on their order, but not on where the partitions
   * end, which a sort decides from a sample.
   */
  static Answer hashInOrder(Dataset<Row> rows) {
    long count = 0;
    long hash = 0;
    for (long[] part :
        rows.selectExpr("xxhash64(*)").javaRDD().mapPartitions(Sinks::polynomial).collect()) {
      count += part[0];
      hash = hash * part[1] + part[2];
    }
    return Answer.ofNumbers(count, hash);
  }

  /** The count, the multiplier to that power, and the polynomial's value. */
  private static Iterator<long[]> polynomial(Iterator<Row> hashes) {
    long count = 0;
    long power = 1;
    long value = 0;
    while (hashes.hasNext()) {
      count++;
      power *= MULTIPLIER;
      value = value * MULTIPLIER + hashes.next().getLong(0);
    }
    return List.of(new long[] {count, power, value}).iterator();
  }
}
