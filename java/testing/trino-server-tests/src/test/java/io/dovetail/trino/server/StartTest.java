package io.dovetail.trino.server;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.TestStore;
import java.util.Map;
import org.junit.jupiter.api.Test;

class StartTest {
  @Test
  void aBadSettingStopsTheServerAndNamesItself() throws Exception {
    Map<String, String> exchange = Exchanges.dovetail(TestStore.S3);
    exchange.put("exchange.dovetail.memory", "plenty");
    try (Cluster cluster = Cluster.launch(0, Cluster.QUICK_JVM, Map.of(), exchange)) {
      assertFalse(cluster.coordinator().awaitStart());
      String log = cluster.coordinator().log();
      assertTrue(log.contains("exchange.dovetail.memory") && log.contains("plenty"), log);
      assertFalse(log.contains(TestStore.S3.variable("SECRET_KEY")));
    }
  }
}
