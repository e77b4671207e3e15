package io.dovetail.trino.server;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.dovetail.testing.S3Server;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;

/**
 * Runs the TPC-H queries at scale 0.1 on two servers in turn: one with the built-in exchange, one
 * with Dovetail. Each has a store of its own, with the cloud profile.
 */
class TpchBenchmark {
  private static final int ROUNDS = Integer.getInteger("rounds", 3);
  private static final int QUERIES = 22;
  private static final List<String> JVM = List.of("-Xms4g", "-Xmx4g", "-XX:+UseG1GC");

  private static final class Side implements AutoCloseable {
    final S3Server store = S3Server.cloud();
    final Cluster cluster;
    final double[][] seconds = new double[QUERIES][ROUNDS + 1];

    Side(UnaryOperator<Map<String, String>> exchange) throws IOException {
      cluster = Cluster.launch(0, JVM, Map.of(), exchange.apply(store.settings("s3://shuffle/q")));
    }

    List<String> run(int query, int round) throws Exception {
      long start = System.nanoTime();
      List<String> rows = cluster.query(Tpch.query(query + 1), Map.of()).rows();
      seconds[query][round] = (System.nanoTime() - start) / 1e9;
      return rows.stream().sorted().toList();
    }

    /** The sum of the queries' medians, without the round that warms up. */
    double total() {
      return Arrays.stream(seconds)
          .map(rounds -> Arrays.stream(rounds).skip(1).sorted().toArray())
          .mapToDouble(times -> (times[(ROUNDS - 1) / 2] + times[ROUNDS / 2]) / 2)
          .sum();
    }

    void print(String name) {
      long requests = store.count("requests") / (ROUNDS + 1);
      System.out.printf("%-8s %6.1f s %,7d requests a round%n", name, total(), requests);
    }

    @Override
    public void close() {
      cluster.close();
      store.close();
    }
  }

  @Test
  void run() throws Exception {
    try (Side builtIn = new Side(Exchanges::builtIn);
        Side dovetail = new Side(Exchanges::dovetail)) {
      builtIn.cluster.ready();
      dovetail.cluster.ready();
      for (int round = 0; round <= ROUNDS; round++) {
        for (int query = 0; query < QUERIES; query++) {
          List<List<String>> answers = new ArrayList<>();
          boolean isFirst = (round + query) % 2 == 0;
          for (Side side : isFirst ? List.of(builtIn, dovetail) : List.of(dovetail, builtIn)) {
            answers.add(side.run(query, round));
          }
          assertEquals(answers.get(0), answers.get(1), "query " + (query + 1));
        }
      }
      builtIn.print("Built-in");
      dovetail.print("Dovetail");
      System.out.printf("Speed-up: %.2f (target 1.3)%n", builtIn.total() / dovetail.total());
    }
  }
}
