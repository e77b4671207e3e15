package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.TestStore;
import java.util.List;
import org.apache.spark.Success$;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Small maps, and maps large enough to go up in parts, with every value checked. */
final class MixedJob {
  /** About 19 MB that does not compress. */
  private static final long ROWS_PER_LARGE_MAP = 400_000;

  private static final String NOISE =
      "array(xxhash64(id), xxhash64(id, 1), xxhash64(id, 2), xxhash64(id, 3), xxhash64(id, 4),"
          + " xxhash64(id, 5))";

  private MixedJob() {}

  /** Stops Spark at the end. No task may fail, and the store must be left empty. */
  static void assertPasses(TestSpark spark, TestStore store, int smallMaps, int largeMaps) {
    assertEquals(List.of(), store.contents());
    JavaPairRDD<Integer, String> small = Numbers.shuffled(spark, smallMaps, 8);
    Numbers.assertComplete(smallMaps, small.collect());
    assertTrue(store.contents().size() >= smallMaps, "the maps' objects are not in the store");
    Numbers.assertComplete(smallMaps, small.collect());

    long rows = largeMaps * ROWS_PER_LARGE_MAP;
    Dataset<Row> large =
        spark.sql().range(0, rows, 1, largeMaps).selectExpr("id", NOISE + " AS noise");
    // An aggregate, unlike a filter, cannot be moved to before the shuffle.
    Row totals =
        large
            .repartition(4, col("id"))
            .selectExpr("count_if(noise = " + NOISE + ")", "sum(id)")
            .first();
    assertEquals(rows, totals.getLong(0));
    assertEquals(rows * (rows - 1) / 2, totals.getLong(1));
    long written = spark.total(task -> task.shuffleWriteMetrics().bytesWritten());
    assertTrue(written > largeMaps * (16L << 20), "only " + written + " bytes were shuffled");

    assertEquals(spark.tasks().size(), spark.endings(Success$.class).size());
    spark.stop();
    assertEquals(List.of(), store.contents());
  }
}
