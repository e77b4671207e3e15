package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;

/** A job that shuffles rows of an id and 64 bytes that do not compress. */
record Repartition(int maps, int reducers, int rowsPerBlock) {
  /** Blocks of about 1 KiB. */
  static final Repartition SMALL_BLOCKS = new Repartition(400, 400, 15);

  /** Checks the result, and returns the seconds that the job took. */
  double run(TestSpark spark) {
    return check(ids(spark));
  }

  private long rows() {
    return (long) maps * reducers * rowsPerBlock;
  }

  JavaRDD<Long> ids(TestSpark spark) {
    Stream<String> noise = IntStream.range(0, 8).mapToObj(i -> "xxhash64(id, " + i + ") as c" + i);
    return spark
        .sql()
        .range(0, rows(), 1, maps)
        .selectExpr(Stream.concat(Stream.of("id"), noise).toArray(String[]::new))
        .repartition(reducers, col("id"))
        .queryExecution()
        .toRdd()
        .toJavaRDD()
        .map(row -> row.getLong(0));
  }

  double check(JavaRDD<Long> ids) {
    long start = System.nanoTime();
    assertEquals(rows() * (rows() - 1) / 2, ids.fold(0L, Long::sum));
    return (System.nanoTime() - start) / 1e9;
  }
}
