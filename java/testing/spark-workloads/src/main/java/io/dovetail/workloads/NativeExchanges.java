package io.dovetail.workloads;

import io.dovetail.testing.Accelerator;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;

/** How many native exchanges each query has with the accelerator's own shuffle, computed once. */
final class NativeExchanges {
  private static final String ADAPTIVE = "spark.sql.adaptive.enabled";

  private final Path data;

  NativeExchanges(Path data) {
    this.data = data;
  }

  /** Without adaptive execution, whose plan depends on which stage happens to end first. */
  static long in(Query query, SparkSession spark) {
    if (Accelerator.chosen() == Accelerator.NONE) {
      return 0;
    }
    spark.conf().set(ADAPTIVE, false);
    String plan = spark.sql(query.orderedText(spark)).queryExecution().executedPlan().toString();
    spark.conf().unset(ADAPTIVE);
    return Accelerator.chosen().nativeExchanges(plan);
  }

  void computeMissing(List<Query> queries, SparkConf conf) throws IOException {
    List<Query> missing = queries.stream().filter(query -> !Files.exists(file(query))).toList();
    if (missing.isEmpty() || Accelerator.chosen() == Accelerator.NONE) {
      return;
    }
    try (SparkSession spark = Engine.STOCK.start(conf)) {
      QuerySet.registerTables(spark, data);
      for (Query query : missing) {
        Files.createDirectories(file(query).getParent());
        Files.writeString(file(query), Long.toString(in(query, spark)));
      }
    }
  }

  long get(Query query) throws IOException {
    return Accelerator.chosen() == Accelerator.NONE
        ? 0
        : Long.parseLong(Files.readString(file(query)));
  }

  private Path file(Query query) {
    String engine = Accelerator.chosen().name().toLowerCase(Locale.ROOT);
    return data.resolve("exchanges").resolve(engine).resolve(query.name());
  }
}
