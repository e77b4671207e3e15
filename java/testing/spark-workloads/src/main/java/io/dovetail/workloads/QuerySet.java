package io.dovetail.workloads;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The TPC query sets. The build takes their texts from Spark's test jar. */
enum QuerySet {
  TPCH(22, Set.of()),
  TPCDS(99, Set.of(14, 23, 24, 39));

  private final int count;
  private final Set<Integer> inTwoParts;

  QuerySet(int count, Set<Integer> inTwoParts) {
    this.count = count;
    this.inTwoParts = inTwoParts;
  }

  /** The queries that items such as {@code q7} and {@code q20-q39b} name; all if there are none. */
  List<Query> select(List<String> items) {
    List<String> all = names();
    List<String> chosen = new ArrayList<>(items.isEmpty() ? all : List.of());
    for (String item : items) {
      String[] ends = item.split("-", 2);
      int first = all.indexOf(ends[0]);
      int last = all.indexOf(ends[ends.length - 1]);
      if (first < 0 || last < first) {
        throw new IllegalArgumentException("'" + item + "' is no query or range among " + all);
      }
      chosen.addAll(all.subList(first, last + 1));
    }
    return chosen.stream().map(this::load).toList();
  }

  /** Makes a view of each {@code TABLE.parquet} in the folder. */
  static void registerTables(SparkSession spark, Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      for (Path file : files.filter(f -> f.toString().endsWith(".parquet")).toList()) {
        Dataset<Row> table = spark.read().parquet(file.toString());
        // Spark's text of TPC-DS q30 uses the name from an earlier edition.
        table
            .withColumnRenamed("c_last_review_date_sk", "c_last_review_date")
            .createOrReplaceTempView(file.getFileName().toString().replace(".parquet", ""));
      }
    }
  }

  String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  private List<String> names() {
    return IntStream.rangeClosed(1, count)
        .boxed()
        .flatMap(n -> inTwoParts.contains(n) ? Stream.of(n + "a", n + "b") : Stream.of(n + ""))
        .map(suffix -> "q" + suffix)
        .toList();
  }

  private Query load(String query) {
    String resource = "/" + label() + "/" + query + ".sql";
    try (InputStream text = QuerySet.class.getResourceAsStream(resource)) {
      if (text == null) {
        throw new IllegalStateException(resource + " is not on the class path");
      }
      return new Query(query, new String(text.readAllBytes(), StandardCharsets.UTF_8));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
