package io.dovetail.trino.server;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.TestStore;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class MonitoringTest {
  @Test
  void countersAreInJmxAndNativeLinesInTheServersLog() throws Exception {
    Map<String, String> exchange = Exchanges.dovetail(TestStore.S3);
    // The server starts with one root of two down, and says so.
    String dead = "hdfs://127.0.0.1:" + Node.freePort() + "/shuffle";
    exchange.merge("exchange.dovetail.root", "," + dead, String::concat);
    try (Cluster cluster = Cluster.launch(0, Cluster.QUICK_JVM, Map.of(), exchange).ready()) {
      String query = "SELECT count(DISTINCT o_custkey) FROM tpch.tiny.orders";
      assertEquals(List.of("1000"), cluster.query(query, Map.of()).rows());

      String manual = Files.readString(Node.TOP.resolve("docs/monitoring.md"));
      List<String> rows = cluster.inspect(manual.split("```sql")[1].split("```")[0]);
      String[] row = rows.get(0).split("[|]");
      assertEquals(List.of(1, cluster.coordinator().id), List.of(rows.size(), row[0]));
      long gets = Long.parseLong(row[1]);
      long puts = Long.parseLong(row[2]);
      assertTrue(gets > 2 && puts > 2 && Long.parseLong(row[3]) > 4000, rows.toString());
      assertTrue(Double.parseDouble(row[4]) >= gets * 0.0000004 + puts * 0.000005, rows.toString());
      String down = "SELECT rootsdown FROM jmx.current.\"io.dovetail:name=counters\"";
      assertEquals(List.of("1"), cluster.inspect(down));

      Pattern line = Pattern.compile("\tWARN\t.*\tio.dovetail\tthe root " + dead + " is down");
      Await.until("it is logged", () -> line.matcher(cluster.coordinator().log()).find());
      assertFalse(cluster.coordinator().log().contains(TestStore.S3.variable("SECRET_KEY")));
      TestStore.awaitNoMinioObject();
    }
  }
}
