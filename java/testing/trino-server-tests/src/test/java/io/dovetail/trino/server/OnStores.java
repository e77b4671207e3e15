package io.dovetail.trino.server;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.TestStore;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A join on each kind of store. It needs their servers, so only make test-trino-stores runs it. */
class OnStores {
  private static final String JOIN =
      """
      SELECT o_orderpriority, count(*), sum(l_extendedprice),
        to_hex(checksum(l_comment || o_comment))
      FROM tpch.tiny.lineitem JOIN tpch.tiny.orders ON l_orderkey = o_orderkey
      GROUP BY 1 ORDER BY 1""";

  @ParameterizedTest
  @EnumSource
  void aJoinGivesTheRowsOfNoSpoolingAndLeavesNothing(TestStore store) throws Exception {
    Map<String, String> exchange = Exchanges.dovetail(store);
    Map<String, String> config =
        Map.of("join-distribution-type", "PARTITIONED", "task-retry-attempts-per-task", "0");
    try (Cluster cluster = Cluster.launch(0, Cluster.QUICK_JVM, config, exchange).ready()) {
      List<String> expected = cluster.inspect(JOIN);
      assertFalse(expected.isEmpty());
      assertEquals(List.of(), store.contents());

      FutureTask<Cluster.Result> query = new FutureTask<>(() -> cluster.query(JOIN, Map.of()));
      new Thread(query).start();
      AtomicBoolean seen = new AtomicBoolean();
      Await.until(
          "an object appears",
          () -> {
            seen.set(!store.contents().isEmpty());
            return seen.get() || query.isDone();
          });
      assertEquals(expected, query.get().rows());
      assertTrue(seen.get(), "the query spooled nothing in the store");
      Await.until("the store is empty", () -> store.contents().isEmpty());
    }
  }
}
