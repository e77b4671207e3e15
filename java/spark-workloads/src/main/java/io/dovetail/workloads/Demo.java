package io.dovetail.workloads;

import io.dovetail.workloads.Worker.Sink;
import java.io.IOException;
import java.nio.file.Path;

/** Joins and aggregates TPC-H data on stock Spark and through Dovetail, and compares the two. */
public final class Demo {
  private Demo() {}

  public static void main(String[] arguments) throws IOException {
    Path data = new Options(arguments, "--data").path("--data");
    System.out.printf(
        "%nRunning this on Spark %s, with 2 cores and a local root:%n%n%s%n",
        Engine.sparkVersion(), Job.DEMO_QUERY.indent(2));
    try (var stock = new WorkerProcess(Engine.STOCK, data);
        var dovetail = new WorkerProcess(Engine.DOVETAIL, data)) {
      stock.run("warm-up", Job.DEMO, Sink.SHOW);
      dovetail.run("warm-up", Job.DEMO, Sink.SHOW);
      Measurement expected = stock.run("timed run", Job.DEMO, Sink.SHOW);
      Measurement actual = dovetail.run("timed run", Job.DEMO, Sink.SHOW);
      report(expected, actual);
    }
  }

  private static void report(Measurement stock, Measurement dovetail) {
    System.out.printf("%n%s%n", dovetail.result());
    if (!dovetail.result().equals(stock.result())) {
      throw new IllegalStateException("stock Spark's result differs:\n" + stock.result());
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
}
