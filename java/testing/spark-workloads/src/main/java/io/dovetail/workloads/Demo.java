package io.dovetail.workloads;

import io.dovetail.workloads.WorkerProcess.Extras;
import java.io.IOException;
import java.nio.file.Path;

/** Joins and aggregates TPC-H data on stock Spark and through Dovetail, and compares the two. */
public final class Demo {
  private static final Object[] COLUMNS = {
    "priority", "items", "customers", "late_items", "revenue"
  };

  private Demo() {}

  public static void main(String[] arguments) throws IOException {
    Path data = new Options(arguments, "--data").path("--data");
    System.out.printf(
        "%nRunning this on Spark %s, with 2 cores and a local root:%n%n%s%n",
        Engine.sparkVersion(), Job.DEMO_QUERY.indent(2));
    try (var stock = new WorkerProcess(Contender.STOCK, data, Extras.NONE);
        var dovetail = new WorkerProcess(Contender.LOCAL, data, Extras.NONE)) {
      run("warm-up", "stock Spark", stock);
      run("warm-up", "Dovetail", dovetail);
      report(run("timed run", "stock Spark", stock), run("timed run", "Dovetail", dovetail));
    }
  }

  private static Measurement run(String step, String name, WorkerProcess worker)
      throws IOException {
    System.out.printf("%-22s %-12s", step, name);
    System.out.flush();
    Measurement run = worker.run(Request.whole(Job.DEMO, 1));
    System.out.printf("%6.1f s %,8.1f MB stored%n", run.seconds(), run.storedMegabytes());
    return run;
  }

  private static void report(Measurement stock, Measurement dovetail) {
    System.out.printf("%n%s%n", table(dovetail.answer()));
    if (!dovetail.answer().equals(stock.answer())) {
      throw new IllegalStateException("stock Spark's result differs:\n" + table(stock.answer()));
    }
    System.out.printf(
        "Dovetail's result is the same as stock Spark's, after shuffling %,d rows.%n",
        dovetail.rowsRead());
    System.out.printf(
        "Time:   %6.1f s  with Dovetail, %6.1f s  with stock Spark%n",
        dovetail.seconds(), stock.seconds());
    System.out.printf(
        "Stored: %6.1f MB with Dovetail, %6.1f MB with stock Spark%n",
        dovetail.storedMegabytes(), stock.storedMegabytes());
  }

  private static String table(Answer answer) {
    String layout = "%17s".repeat(COLUMNS.length) + "%n";
    var table = new StringBuilder(layout.formatted(COLUMNS));
    answer.rows().forEach(row -> table.append(layout.formatted(row.toArray())));
    return table.toString();
  }
}
