package io.dovetail.workloads;

import io.dovetail.workloads.WorkerProcess.Extras;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The contenders' JVMs. Each starts when it is first needed. */
final class Field implements AutoCloseable {
  private final Path data;
  private final List<String> javaFlags;
  private final Map<String, String> settings;
  private final Map<String, String> dovetailSettings;
  private final List<String> otherJars;
  private final Map<String, String> otherSettings;
  private final Map<Contender, WorkerProcess> workers = new EnumMap<>(Contender.class);
  private boolean runsQueries;
  private int rounds;

  Field(Options options) {
    data = options.path("--data");
    javaFlags = new ArrayList<>(options.words("--java-flags"));
    settings = new HashMap<>(options.settings("--conf"));
    int executors = options.count("--executors", 0);
    if (executors > 0) {
      settings.putIfAbsent("spark.master", "local-cluster[" + executors + ",1,1024]");
      settings.put("spark.executor.instances", Integer.toString(executors));
      settings.put("spark.executor.extraJavaOptions", "-Xms1g " + String.join(" ", javaFlags));
      // For the driver. With 1 GiB, stock Spark's can run out during TPC-DS's broadcasts.
      javaFlags.addAll(List.of("-Xms1g", "-Xmx2g"));
    }
    dovetailSettings = options.settings("--dovetail-conf");
    otherJars = options.list("--other-jars");
    otherSettings = options.settings("--other-conf");
  }

  /** Queries and jobs do not share JVMs, so that all contenders meet the queries equally cold. */
  void switchTo(boolean queries) throws IOException {
    if (queries != runsQueries) {
      close();
      runsQueries = queries;
    }
  }

  boolean hasStarted(Contender contender) {
    return workers.containsKey(contender);
  }

  /**
   * Gives each contender a turn, with a different one first each time, and fails unless all give
   * the same answer. Prints the times, unless {@code step} is null.
   */
  Map<Contender, Measurement> round(String step, Request request, List<Contender> contenders)
      throws IOException {
    List<Contender> order = new ArrayList<>(contenders);
    Collections.rotate(order, -rounds++);
    Map<Contender, Measurement> runs = new EnumMap<>(Contender.class);
    for (Contender contender : order) {
      Measurement run = worker(contender).run(request);
      runs.put(contender, run);
      if (step != null) {
        System.out.printf(
            "%-17s %-9s %-8s %8.2f s %8.2f s CPU %,9.1f MB stored %s%n",
            request.label(),
            step,
            contender.label(),
            run.seconds(),
            run.cpuSeconds(),
            run.storedMegabytes(),
            run.counters());
      }
    }
    requireOneAnswer(request, runs);
    return runs;
  }

  /** The first contender is the reference, which is stock Spark if it ran. */
  static void requireOneAnswer(Request request, Map<Contender, Measurement> runs) {
    Contender reference = Collections.min(runs.keySet());
    runs.forEach(
        (contender, run) -> {
          Optional<String> difference = run.answer().differenceFrom(runs.get(reference).answer());
          if (difference.isPresent()) {
            throw new IllegalStateException(
                "%s: %s differs from %s: %s"
                    .formatted(
                        request.label(), contender.label(), reference.label(), difference.get()));
          }
        });
  }

  private WorkerProcess worker(Contender contender) throws IOException {
    if (!hasStarted(contender)) {
      WorkerProcess worker = new WorkerProcess(contender, data, extras(contender));
      workers.put(contender, worker);
      System.out.printf("Starting %s as process %d%n", contender.label(), worker.pid());
    }
    return workers.get(contender);
  }

  private Extras extras(Contender contender) {
    Map<String, String> all = new HashMap<>(settings);
    if (contender.engine() == Engine.DOVETAIL) {
      all.putAll(dovetailSettings);
    }
    if (contender == Contender.OTHER) {
      all.putAll(otherSettings);
    } else if (contender == Contender.NO_CACHE) {
      all.put("spark.shuffle.dovetail.cache.size", "0");
    }
    return new Extras(javaFlags, contender == Contender.OTHER ? otherJars : List.of(), all);
  }

  /** Ends every worker, even if one of them has failed. */
  @Override
  public void close() throws IOException {
    List<String> failures = new ArrayList<>();
    for (WorkerProcess worker : workers.values()) {
      try {
        worker.close();
      } catch (IOException e) {
        failures.add(e.getMessage());
      }
    }
    workers.clear();
    if (!failures.isEmpty()) {
      throw new IOException(String.join("; ", failures));
    }
  }
}
