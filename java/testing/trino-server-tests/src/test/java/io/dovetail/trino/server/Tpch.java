package io.dovetail.trino.server;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** The queries, and their answers with no spooling. */
final class Tpch {
  private static final Path ANSWERS = Path.of(System.getenv("DOVETAIL_TOOLS"), "trino/answers");

  private Tpch() {}

  static String query(int number) throws IOException {
    String name = "/io/trino/tpch/queries/q" + number + ".sql";
    try (InputStream text = Tpch.class.getResourceAsStream(name)) {
      return new String(text.readAllBytes(), StandardCharsets.UTF_8)
          // Query 15 makes a view, which this connector cannot store.
          .replaceFirst("(?s)CREATE OR REPLACE VIEW (\\w+) AS(.*?);", "WITH $1 AS ($2)")
          .replace(";", "");
    }
  }

  /** Shuffles both of the largest tables, then groups. */
  static String join(String schema) {
    return """
        SELECT o_orderpriority, l_shipmode, count(*), sum(l_extendedprice), sum(o_totalprice),
          sum(l_quantity), max(l_shipdate), max(l_comment), max(o_comment)
        FROM "%1$s".lineitem JOIN "%1$s".orders ON l_orderkey = o_orderkey
        GROUP BY 1, 2 ORDER BY 1, 2"""
        .formatted(schema);
  }

  static Map<String, String> joinSession(int partitions) {
    String count = Integer.toString(partitions);
    return Map.of(
        "join_distribution_type", "PARTITIONED",
        "fault_tolerant_execution_min_partition_count", count,
        "fault_tolerant_execution_max_partition_count", count);
  }

  /** The rows under retry-policy=NONE. They are kept between runs, by server and query. */
  static List<String> answer(Cluster cluster, String sql) throws IOException, SQLException {
    String key = Path.of(System.getProperty("trino.home")).toRealPath() + sql;
    Path file =
        ANSWERS.resolve(UUID.nameUUIDFromBytes(key.getBytes(StandardCharsets.UTF_8)).toString());
    if (!Files.exists(file)) {
      List<String> rows = cluster.inspect(sql);
      Path part = Files.createTempFile(Files.createDirectories(ANSWERS), "answer", ".part");
      Files.move(Files.write(part, rows), file, StandardCopyOption.ATOMIC_MOVE);
    }
    return Files.readAllLines(file);
  }
}
