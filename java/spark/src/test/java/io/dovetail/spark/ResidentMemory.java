package io.dovetail.spark;

import static org.apache.spark.sql.functions.col;

import io.dovetail.testing.S3Server;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/**
 * Measures what an executor holds beside a full heap, on stock Spark and on Dovetail with S3. The
 * arguments are pairs: how many tasks run at once, and the megabytes that each of them shuffles.
 */
final class ResidentMemory {
  private static final int HEAP_MIB = Integer.getInteger("dovetail.heap", 2048);
  private static final int OVERHEAD_MIB = Math.max(384, HEAP_MIB / 10);
  private static final int COLUMNS = 8;
  private static final int ROW_BYTES = 8 + 8 * COLUMNS;

  private ResidentMemory() {}

  public static void main(String[] arguments) {
    boolean fits = true;
    for (int at = 0; at < arguments.length; at += 2) {
      int tasks = Integer.parseInt(arguments[at]);
      int megabytes = Integer.parseInt(arguments[at + 1]);
      long stock = besideHeapMib(false, tasks, megabytes);
      long ours = besideHeapMib(true, tasks, megabytes);
      System.out.printf(
          "%d tasks of %d MB, MiB beside the heap: stock %d, Dovetail %d (%.2f times), of %d%n",
          tasks, megabytes, stock, ours, (double) ours / stock, OVERHEAD_MIB);
      fits &= ours <= OVERHEAD_MIB || stock > OVERHEAD_MIB;
    }
    System.exit(fits ? 0 : 1);
  }

  private static long besideHeapMib(boolean dovetail, int tasks, int megabytes) {
    try (S3Server server = new S3Server();
        TestSpark spark =
            TestSpark.clusterOf(
                "local-cluster[1," + tasks + "," + HEAP_MIB + "]",
                S3Settings.of(
                    server,
                    "spark.shuffle.manager="
                        + (dovetail ? DovetailShuffleManager.class.getName() : "sort"),
                    "spark.executor.cores=" + tasks,
                    "spark.executor.memory=" + HEAP_MIB + "m",
                    "spark.executor.extraJavaOptions=-XX:+UseG1GC -XX:+AlwaysPreTouch -Xms"
                        + HEAP_MIB
                        + "m"))) {
      shuffle(spark, tasks, tasks * megabytes * 1_000_000L / ROW_BYTES);
      List<Long> figures =
          spark.context.parallelize(List.of(dovetail), 1).map(ResidentMemory::figures).first();
      if (dovetail) {
        System.out.printf("memory.peak %d MiB, of %d%n", figures.get(1), figures.get(2));
      }
      return figures.get(0) - HEAP_MIB;
    }
  }

  /** Rows that do not compress. */
  private static void shuffle(TestSpark spark, int tasks, long rows) {
    String[] columns = new String[COLUMNS];
    Arrays.setAll(columns, i -> "xxhash64(id, " + i + ") as c" + i);
    var job = spark.sql().range(0, rows, 1, tasks).selectExpr(columns).repartition(200, col("c0"));
    long read = job.queryExecution().toRdd().count();
    if (read != rows) {
      throw new IllegalStateException(read + " rows came back");
    }
  }

  /** In MiB: the most that this process has had resident, then the library's peak and budget. */
  private static List<Long> figures(boolean dovetail) {
    String status = TestSpark.io(() -> Files.readString(Path.of("/proc/self/status")));
    long peak = Long.parseLong(status.replaceFirst("(?s).*VmHWM:\\s*(\\d+).*", "$1")) >> 10;
    return dovetail
        ? List.of(
            peak, TestSpark.counter("memory.peak") >> 20, TestSpark.counter("memory.budget") >> 20)
        : List.of(peak);
  }
}
