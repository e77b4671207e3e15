package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;

import java.util.Arrays;

/** Times a whole repartition job with encryption off and on, in turns, after a warm-up. */
final class EncryptionCost {
  private static final int ROUNDS = 5;
  private static final long ROWS = 10_000_000;

  private EncryptionCost() {}

  public static void main(String[] arguments) {
    double[][] seconds = new double[2][ROUNDS];
    for (int round = -1; round < ROUNDS; round++) {
      for (int encrypted = 0; encrypted < 2; encrypted++) {
        seconds[encrypted][Math.max(round, 0)] = time(encrypted == 1);
      }
    }
    double off = report("off", seconds[0]);
    double on = report("on", seconds[1]);
    System.out.printf("Encryption adds %.1f%% to the job%n", 100 * (on / off - 1));
  }

  /** Rows that do not compress are the worst case, since the cipher sees compressed bytes. */
  private static double time(boolean encrypted) {
    try (TestSpark spark =
        TestSpark.local(
            "spark.io.encryption.enabled=" + encrypted, "spark.sql.adaptive.enabled=false")) {
      String[] columns = new String[8];
      Arrays.setAll(columns, i -> "xxhash64(id, " + i + ") as c" + i);
      var job = spark.sql().range(0, ROWS, 1, 16).selectExpr(columns).repartition(200, col("c0"));
      long start = System.nanoTime();
      long rows = job.queryExecution().toRdd().count();
      double seconds = (System.nanoTime() - start) / 1e9;
      if (rows != ROWS) {
        throw new IllegalStateException(rows + " rows came back");
      }
      return seconds;
    }
  }

  private static double report(String name, double[] seconds) {
    Arrays.sort(seconds);
    System.out.printf(
        "Encryption %s: median %.2f s (%.2f to %.2f)%n",
        name, seconds[ROUNDS / 2], seconds[0], seconds[ROUNDS - 1]);
    return seconds[ROUNDS / 2];
  }
}
