package io.dovetail.workloads;

import io.dovetail.workloads.Worker.Sink;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;

/** Times repartition jobs on stock Spark and on Dovetail, in turns. */
public final class Benchmark {
  private static final double WIDE_SPEED_TARGET = 1.3;
  private static final double NARROW_SPEED_TARGET = 2.0;
  private static final double WIDE_SIZE_TARGET = 0.6;

  private final WorkerProcess stock;
  private final WorkerProcess dovetail;

  private Benchmark(WorkerProcess stock, WorkerProcess dovetail) {
    this.stock = stock;
    this.dovetail = dovetail;
  }

  public static void main(String[] arguments) throws IOException {
    Options options = new Options(arguments, "--data", "--jobs", "--rounds");
    List<Job> jobs = options.list("--jobs").stream().map(Benchmark::parseJob).toList();
    int rounds = Integer.parseInt(options.text("--rounds"));
    if (jobs.isEmpty() || rounds < 1) {
      throw new IllegalArgumentException("at least one job and one round are needed");
    }
    Path data = options.path("--data");
    List<String> report = new ArrayList<>();
    try (var stock = new WorkerProcess(Engine.STOCK, data);
        var dovetail = new WorkerProcess(Engine.DOVETAIL, data)) {
      Benchmark benchmark = new Benchmark(stock, dovetail);
      for (Job job : jobs) {
        benchmark.warmUpAndCheck(job);
        report.add(benchmark.time(job, rounds));
      }
    }
    System.out.printf(
        "%nSpark %s, median of %d%n%-12s %8s %11s %-22s %9s %12s %s%n",
        Engine.sparkVersion(),
        rounds,
        "job",
        "stock, s",
        "Dovetail, s",
        "  speed-up",
        "stock, MB",
        "Dovetail, MB",
        "  size");
    report.forEach(System.out::println);
  }

  private void warmUpAndCheck(Job job) throws IOException {
    String expected = stock.run(name(job) + " check", job, Sink.HASH).result();
    String actual = dovetail.run(name(job) + " check", job, Sink.HASH).result();
    if (!actual.equals(expected)) {
      throw new IllegalStateException("the count and hashes are " + actual + ", not " + expected);
    }
  }

  /** Returns the job's line of the report. */
  private String time(Job job, int rounds) throws IOException {
    List<Measurement> stockRuns = new ArrayList<>();
    List<Measurement> dovetailRuns = new ArrayList<>();
    for (int round = 1; round <= rounds; round++) {
      String step = name(job) + " round " + round;
      Measurement expected = stock.run(step, job, Sink.DISCARD);
      Measurement actual = dovetail.run(step, job, Sink.DISCARD);
      if (actual.rowsRead() != expected.rowsRead()) {
        throw new IllegalStateException(
            "Dovetail delivered " + actual.rowsRead() + " rows, not " + expected.rowsRead());
      }
      stockRuns.add(expected);
      dovetailRuns.add(actual);
    }
    return reportLine(job, median(stockRuns), median(dovetailRuns));
  }

  private static String reportLine(Job job, Measurement stock, Measurement dovetail) {
    double speedUp = stock.seconds() / dovetail.seconds();
    double size = (double) dovetail.storedBytes() / stock.storedBytes();
    double speedTarget = job.isWide() ? WIDE_SPEED_TARGET : NARROW_SPEED_TARGET;
    return "%-12s %8.1f %11.1f %6.2f %-15s %,9.0f %,12.0f %6.2f %s"
        .formatted(
            name(job),
            stock.seconds(),
            dovetail.seconds(),
            speedUp,
            verdict(speedUp >= speedTarget, speedTarget),
            stock.storedMegabytes(),
            dovetail.storedMegabytes(),
            size,
            job.isWide() ? verdict(size <= WIDE_SIZE_TARGET, WIDE_SIZE_TARGET) : "");
  }

  private static String verdict(boolean met, double target) {
    return "(" + (met ? "meets " : "MISSES ") + target + ")";
  }

  private static Measurement median(List<Measurement> runs) {
    var byTime = Comparator.comparingDouble(Measurement::seconds);
    return runs.stream().sorted(byTime).toList().get(runs.size() / 2);
  }

  private static String name(Job job) {
    return job.name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  private static Job parseJob(String text) {
    List<Job> jobs = List.of(Job.WIDE_200, Job.WIDE_2000, Job.NARROW_200, Job.NARROW_2000);
    List<String> names = jobs.stream().map(Benchmark::name).toList();
    if (!names.contains(text)) {
      throw new IllegalArgumentException("'" + text + "' is none of the jobs " + names);
    }
    return jobs.get(names.indexOf(text));
  }
}
