package io.dovetail.spark;

import io.dovetail.testing.Await;
import io.dovetail.testing.Proxy;
import io.dovetail.testing.TestStore;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** What merging gains on small blocks, and what the default costs where it has nothing to gain. */
final class MergeBenchmark {
  private static final String DEFAULT = ".merge";
  private static final String OFF = ".merge=off";
  private static final int DELAY_MILLIS = 30;
  private static final Pattern RANGE = Pattern.compile("range: bytes=(\\d+)-(\\d+)");

  /** Blocks of about 256 KiB, and enough of them that readers ask the driver for a merge. */
  private static final Repartition LARGE_BLOCKS = new Repartition(65, 64, 3900);

  private MergeBenchmark() {}

  /** The arguments are the number of rounds, and then the cases. */
  public static void main(String[] arguments) throws IOException {
    int rounds = Integer.parseInt(arguments[0]);
    for (String name : Arrays.copyOfRange(arguments, 1, arguments.length)) {
      try (Proxy proxy = new Proxy(TestStore.S3)) {
        switch (name) {
          case "delayed" -> delayed(proxy, rounds);
          case "large" -> overhead(name, LARGE_BLOCKS, rounds, S3Settings.ofMinioBehind(proxy));
          case "local" ->
              overhead(name, Repartition.SMALL_BLOCKS, rounds, "spark.sql.adaptive.enabled=false");
          default -> throw new IllegalArgumentException(name + " is not delayed, large or local");
        }
      }
    }
  }

  private static void delayed(Proxy proxy, int rounds) {
    double merged = onCluster("default", proxy, rounds, DEFAULT);
    onCluster("shared reads alone", proxy, rounds, OFF, ".read.share=true");
    double off = onCluster("merge=off", proxy, rounds, OFF);
    System.out.printf("The default is %.1f times as fast as merge=off (target 3)%n", off / merged);
  }

  private static double onCluster(String side, Proxy proxy, int rounds, String... settings) {
    proxy.setGate(request -> {});
    try (TestSpark spark = TestSpark.cluster(2, 1, S3Settings.ofMinioBehind(proxy, settings))) {
      Await.until(
          "both executors are up", () -> spark.context.sc().getExecutorMemoryStatus().size() == 3);
      new Repartition(70, 70, 60).run(spark);
      proxy.setGate(request -> Thread.sleep(DELAY_MILLIS));
      List<Double> times = new ArrayList<>();
      for (int round = 0; round < rounds; round++) {
        proxy.takeRequests();
        times.add(Repartition.SMALL_BLOCKS.run(spark));
      }
      System.out.printf("%s: %s; %s%n", side, spread(times), describe(proxy.takeRequests()));
      return median(times);
    }
  }

  /** Settings are fixed when Spark starts, so the sides take turns as contexts of one JVM. */
  private static void overhead(String name, Repartition job, int rounds, String... settings) {
    List<List<Double>> times = List.of(new ArrayList<>(), new ArrayList<>());
    for (int turn = -1; turn < 2 * rounds; turn++) {
      // After a warm-up: off, default, default, off, and so on, so that drift favours neither.
      int side = (turn + 1) / 2 % 2;
      String[] all = Arrays.copyOf(settings, settings.length + 1);
      all[settings.length] = side == 0 ? OFF : DEFAULT;
      try (TestSpark spark = TestSpark.local(all)) {
        double seconds = job.run(spark);
        if (TestSpark.counter("packs.written") > 0) {
          throw new IllegalStateException("the " + name + " case was merged");
        } else if (turn >= 0) {
          times.get(side).add(seconds);
        }
      }
    }
    System.out.printf(
        "%s: merge=off %s; default %s; the default costs %+.1f%% (target 5%%)%n",
        name,
        spread(times.get(0)),
        spread(times.get(1)),
        100 * (median(times.get(1)) / median(times.get(0)) - 1));
  }

  static String describe(List<Proxy.Request> requests) {
    long askedBytes = 0;
    for (Proxy.Request request : requests) {
      Matcher range = RANGE.matcher(request.head());
      askedBytes +=
          range.find() ? Long.parseLong(range.group(2)) - Long.parseLong(range.group(1)) + 1 : 0;
    }
    return String.format(
        "%d requests %s, %.0f MB up, %.0f MB down",
        requests.size(),
        requests.stream()
            .collect(Collectors.groupingBy(Proxy.Request::kind, Collectors.counting())),
        Proxy.uploadedBytes(requests) / 1e6,
        askedBytes / 1e6);
  }

  private static String spread(List<Double> times) {
    var all = times.stream().mapToDouble(time -> time).summaryStatistics();
    return String.format("%.1f s (%.1f to %.1f)", median(times), all.getMin(), all.getMax());
  }

  private static double median(List<Double> times) {
    List<Double> sorted = times.stream().sorted().toList();
    return (sorted.get(sorted.size() / 2) + sorted.get((sorted.size() - 1) / 2)) / 2;
  }
}
