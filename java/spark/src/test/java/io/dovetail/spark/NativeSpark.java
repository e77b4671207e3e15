package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Accelerator;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Spark with the native engine that the run names, and tables for it to read natively. */
final class NativeSpark {
  static final Accelerator ENGINE = Accelerator.chosen();
  static final int MAPS = 4;
  static final long ROWS = 200_000;
  static final String TEXT = "a shuffled text ";

  private NativeSpark() {}

  /** As {@link TestSpark} takes them. Each file of a table is then a map. */
  static String[] settings(String... more) {
    Stream<String> own =
        Stream.of(
            "spark.shuffle.manager=" + ENGINE.dovetailManager,
            "spark.executor.extraClassPath=" + System.getProperty("java.class.path"),
            "spark.jars",
            "spark.sql.files.openCostInBytes=1g",
            "spark.sql.autoBroadcastJoinThreshold=-1");
    Stream<String> engine = ENGINE.settings().entrySet().stream().map(Object::toString);
    return Stream.of(engine, own, Stream.of(more)).flatMap(each -> each).toArray(String[]::new);
  }

  /** Has an id, a text that does not compress away, and a key that is 0 in half the rows. */
  static Dataset<Row> table(TestSpark spark) {
    String path = spark.folder.resolve("table").toString();
    spark
        .sql()
        .range(0, ROWS, 1, MAPS)
        .selectExpr("id", "concat('" + TEXT + "', md5(string(id))) as text", "id % 2 * id as key")
        .write()
        .mode("ignore")
        .parquet(path);
    Dataset<Row> table = spark.sql().read().parquet(path);
    spark.forgetTasks();
    return table;
  }

  /** One row, which is {@link #WHOLE} only if every row of the table is there, once and intact. */
  static Dataset<Row> summary(Dataset<Row> rows) {
    return rows.selectExpr(
        "count(*)", "sum(id)", "count_if(text = concat('" + TEXT + "', md5(string(id))))");
  }

  static final String WHOLE = "[" + ROWS + "," + ROWS * (ROWS - 1) / 2 + "," + ROWS + "]";

  /** Runs a query of one row, whose plan must have a native exchange. */
  static String run(Dataset<Row> query) {
    String answer = query.collectAsList().get(0).toString();
    assertTrue(ENGINE.nativeExchanges(plan(query)) > 0, plan(query));
    return answer;
  }

  static String plan(Dataset<Row> query) {
    return query.queryExecution().executedPlan().toString().split("== Initial Plan ==")[0];
  }
}
