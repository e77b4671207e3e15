package io.dovetail.trino.server;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Proxy;
import io.dovetail.testing.Proxy.Kind;
import io.dovetail.testing.Proxy.Request;
import io.dovetail.testing.TestStore;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.api.Test;

/**
 * Runs one join on two servers in turn: one with the built-in exchange, one with Dovetail. Each
 * reaches the same MinIO through a proxy that counts requests, those of the clean-up included.
 */
class JoinBenchmark {
  private static final int ROUNDS = Integer.getInteger("rounds", 3);
  private static final String JOIN = Tpch.join("sf1");
  private static final List<String> JVM = List.of("-Xms4g", "-Xmx4g", "-XX:+UseG1GC");

  private record Run(double seconds, List<Request> requests, long sinkBytes) {
    long count(Kind kind) {
      return requests.stream().filter(request -> request.kind() == kind).count();
    }
  }

  private List<String> expected;

  private final class Side implements AutoCloseable {
    final String name;
    final Proxy proxy = new Proxy(TestStore.S3);
    final Cluster cluster;

    Side(String name, Function<Proxy, Map<String, String>> exchange) throws IOException {
      this.name = name;
      cluster = Cluster.launch(0, JVM, Map.of(), exchange.apply(proxy));
    }

    Run run(int partitions, int delayMillis) throws Exception {
      proxy.setGate(request -> Thread.sleep(delayMillis));
      proxy.takeRequests();
      long start = System.nanoTime();
      Cluster.Result result = cluster.query(JOIN, Tpch.joinSession(partitions));
      double seconds = (System.nanoTime() - start) / 1e9;
      expected = expected == null ? result.rows() : expected;
      assertEquals(expected, result.rows());
      TestStore.awaitNoMinioObject();
      long sinkBytes = cluster.largest(result, "outputBufferPeakMemoryUsage");
      List<Request> requests = proxy.takeRequests();
      assertTrue(Proxy.uploadedBytes(requests) > 100_000_000, "the tables were not shuffled");
      return new Run(seconds, requests, sinkBytes);
    }

    @Override
    public void close() throws IOException {
      cluster.close();
      proxy.close();
    }
  }

  @Test
  void run() throws Exception {
    try (Side builtIn = new Side("built-in", Exchanges::builtInOnMinio);
        Side dovetail = new Side("Dovetail", Exchanges::dovetailOnMinio)) {
      builtIn.cluster.ready();
      dovetail.cluster.ready();
      System.out.printf(
          "Warm-up: built-in %.1f s, Dovetail %.1f s%n",
          builtIn.run(50, 0).seconds(), dovetail.run(50, 0).seconds());

      System.out.println(
          "exchange  partitions  delay  seconds   PUT   GET  LIST  delete  all  spooled  sink");
      compare(builtIn, dovetail, 0);
      compare(builtIn, dovetail, 30);
      Run wide = report(dovetail, 1000, 0, List.of(dovetail.run(1000, 0)));
      System.out.printf("Largest sink: %.1f MB (target: at most 64)%n", wide.sinkBytes() / 1e6);
    }
  }

  private void compare(Side builtIn, Side dovetail, int delay) throws Exception {
    List<Run> theirs = new ArrayList<>();
    List<Run> ours = new ArrayList<>();
    // The two take turns in going first.
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
      if (turn % 4 == 0 || turn % 4 == 3) {
        theirs.add(builtIn.run(50, delay));
      } else {
        ours.add(dovetail.run(50, delay));
      }
    }
    Run peer = report(builtIn, 50, delay, theirs);
    Run own = report(dovetail, 50, delay, ours);
    System.out.printf(
        "Dovetail / built-in: requests %.2f (target: at most 0.25), time %.2f (target: %s 1)%n%n",
        (double) own.requests().size() / peer.requests().size(),
        own.seconds() / peer.seconds(),
        delay == 0 ? "at most" : "under");
  }

  /** Prints and returns the median time, with the counts of a middle run. */
  private static Run report(Side side, int partitions, int delay, List<Run> runs) {
    List<Run> sorted = runs.stream().sorted(Comparator.comparing(Run::seconds)).toList();
    Run middle = sorted.get(runs.size() / 2);
    double seconds = (middle.seconds() + sorted.get((runs.size() - 1) / 2).seconds()) / 2;
    Run median = new Run(seconds, middle.requests(), middle.sinkBytes());
    System.out.printf(
        "%s  %10d  %2d ms  %7.1f %5d %5d %5d  %6d %4d  %4.0f MB  %3.0f MB  runs: %s%n",
        side.name,
        partitions,
        delay,
        median.seconds(),
        median.count(Kind.PUT),
        median.count(Kind.GET),
        median.count(Kind.LIST),
        median.count(Kind.DELETE),
        median.requests().size(),
        Proxy.uploadedBytes(median.requests()) / 1e6,
        median.sinkBytes() / 1e6,
        runs.stream().map(run -> "%.1f".formatted(run.seconds())).toList());
    return median;
  }
}
