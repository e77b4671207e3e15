package io.dovetail.trino.server;

import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.trino.jdbc.TrinoConnection;
import io.trino.jdbc.TrinoResultSet;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** A coordinator and its workers. With no workers, the coordinator does the work. */
final class Cluster implements AutoCloseable {
  /** Starts fast, at the cost of slower queries. */
  static final List<String> QUICK_JVM =
      List.of("-Xmx3g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1");

  /** A query's id, and its rows in the order that they came. */
  record Result(String id, List<String> rows) {}

  private final List<Node> nodes = new ArrayList<>();
  private final Path folder;
  private final List<String> jvmFlags;
  private final Map<String, String> config = new HashMap<>();
  private final Map<String, String> exchange;

  private Cluster(List<String> jvmFlags, Map<String, String> exchange) throws IOException {
    this.folder = Files.createTempDirectory(Files.createDirectories(Path.of("target")), "cluster-");
    this.jvmFlags = jvmFlags;
    this.exchange = exchange;
  }

  /** Starts the processes. Their logs stay in the module's target folder. */
  static Cluster launch(
      int workers, List<String> jvmFlags, Map<String, String> config, Map<String, String> exchange)
      throws IOException {
    Cluster cluster = new Cluster(jvmFlags, exchange);
    int port = Node.freePort();
    cluster.config.put("discovery.uri", "http://127.0.0.1:" + port);
    cluster.config.put("retry-policy", exchange.isEmpty() ? "NONE" : "TASK");
    cluster.config.put("fault-tolerant-execution-task-memory", "256MB");
    cluster.config.put("fault-tolerant-execution-coordinator-task-memory", "256MB");
    cluster.config.put("query.max-memory-per-node", "2GB");
    cluster.config.put("query.max-run-time", "6m");
    cluster.config.putAll(config);
    cluster.add(port, "node-scheduler.include-coordinator", Boolean.toString(workers == 0));
    for (int i = 0; i < workers; i++) {
      cluster.addWorker();
    }
    return cluster;
  }

  void addWorker() throws IOException {
    add(Node.freePort(), "coordinator", "false");
  }

  private void add(int port, String setting, String value) throws IOException {
    Map<String, String> own = new HashMap<>(config);
    own.put(setting, value);
    nodes.add(new Node(Files.createTempDirectory(folder, "node-"), port, jvmFlags, own, exchange));
  }

  /** Waits until every node takes work. If one does not, all are stopped. */
  Cluster ready() throws Exception {
    try {
      for (Node node : nodes) {
        assertTrue(node.awaitStart(), node.log());
      }
      String active = "SELECT node_id FROM system.runtime.nodes WHERE state = 'active'";
      Set<String> ids = nodes.stream().map(node -> node.id).collect(Collectors.toSet());
      Await.until("all nodes are active", () -> Set.copyOf(inspect(active)).equals(ids));
      Await.until("a node has announced the catalog", this::canScan);
      return this;
    } catch (Exception | AssertionError e) {
      close();
      throw e;
    }
  }

  private boolean canScan() {
    try {
      return !inspect("SELECT r_name FROM tiny.region").isEmpty();
    } catch (SQLException noNodeHasIt) {
      return false;
    }
  }

  Node coordinator() {
    return nodes.get(0);
  }

  int workers() {
    return nodes.size() - 1;
  }

  void kill(String nodeId) {
    Node node = nodes.stream().filter(some -> some.id.equals(nodeId)).findAny().orElseThrow();
    node.close();
    nodes.remove(node);
  }

  /** Runs a query that does not use the exchange manager. */
  List<String> inspect(String sql) throws SQLException {
    return query(sql, Map.of("retry_policy", "NONE")).rows();
  }

  /** The largest value that a query's statistics give a numeric field. */
  long largest(Result query, String field) throws IOException, InterruptedException {
    return Pattern.compile('"' + field + "\" ?: ?(\\d+)")
        .matcher(coordinator().get("/v1/query/" + query.id()))
        .results()
        .mapToLong(match -> Long.parseLong(match.group(1)))
        .max()
        .orElseThrow();
  }

  /** Runs a query on TPC-H at scale 0.1, unless it names another schema. */
  Result query(String sql, Map<String, String> session) throws SQLException {
    String url = "jdbc:trino://127.0.0.1:" + coordinator().port + "/tpch/sf0.1";
    try (Connection connection = DriverManager.getConnection(url, "test", null);
        Statement statement = connection.createStatement()) {
      TrinoConnection trino = connection.unwrap(TrinoConnection.class);
      session.forEach(trino::setSessionProperty);
      ResultSet results = statement.executeQuery(sql);
      int columns = results.getMetaData().getColumnCount();
      List<String> rows = new ArrayList<>();
      while (results.next()) {
        StringJoiner row = new StringJoiner("|");
        for (int column = 1; column <= columns; column++) {
          row.add(results.getString(column));
        }
        rows.add(row.toString());
      }
      return new Result(results.unwrap(TrinoResultSet.class).getQueryId(), rows);
    }
  }

  @Override
  public void close() {
    nodes.forEach(Node::close);
  }
}
