package io.dovetail.workloads;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;

/** Stock Spark's answers for one data set and Spark version, each computed once and kept. */
final class StockAnswers {
  private final Path data;

  StockAnswers(Path data) {
    this.data = data;
  }

  void computeMissing(List<Query> queries, SparkConf conf) throws IOException {
    List<Query> missing = queries.stream().filter(query -> !Files.exists(file(query))).toList();
    if (missing.isEmpty()) {
      return;
    }
    try (SparkSession spark = Engine.PLAIN.start(conf)) {
      QuerySet.registerTables(spark, data);
      for (Query query : missing) {
        long start = System.nanoTime();
        Answer answer = query.run(spark);
        answer.write(file(query));
        System.out.printf(
            "stock Spark %-5s %5.1f s %,7d rows%n",
            query.name(), (System.nanoTime() - start) / 1e9, answer.rows().size());
      }
    }
  }

  Answer get(Query query) throws IOException {
    return Answer.read(file(query));
  }

  private Path file(Query query) {
    return data.resolve("answers").resolve(Engine.sparkVersion()).resolve(query.name() + ".tsv");
  }
}
