package io.dovetail.workloads;

import static org.apache.spark.sql.functions.col;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.Supplier;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RuntimeConfig;
import org.apache.spark.sql.SparkSession;

/** The jobs that are timed, other than the TPC queries. */
enum Job {
  WIDE_200,
  WIDE_2000,
  NARROW_200,
  NARROW_2000,
  STRINGS,
  INCOMPRESSIBLE,
  SORT,
  SKEWED_JOIN,
  KRYO,
  TINY,
  MICRO_BATCH,
  SCALE_BASE,
  SCALE_ROWS,
  SCALE_PARTITIONS,
  DEMO;

  private static final String TINY_QUERY =
      """
      SELECT rows, count(*)
      FROM (SELECT id % 1000, count(*) AS rows FROM range(0, 100000, 1, 8) GROUP BY 1)
      GROUP BY rows""";

  static final String DEMO_QUERY =
      """
      SELECT o_orderpriority AS priority,
             count(*) AS items,
             count(DISTINCT o_custkey) AS customers,
             count_if(l_receiptdate > l_commitdate) AS late_items,
             round(sum(l_extendedprice * (1 - l_discount)), 2) AS revenue
      FROM lineitem JOIN orders ON l_orderkey = o_orderkey
      GROUP BY priority
      ORDER BY priority""";

  /** The benchmark's jobs that have this name, or are in the group of this name. */
  static List<Job> named(String name) {
    return switch (name) {
      case "repartition" -> List.of(WIDE_200, WIDE_2000, NARROW_200, NARROW_2000);
      case "shapes" -> List.of(STRINGS, INCOMPRESSIBLE, SORT, SKEWED_JOIN, KRYO);
      case "scaling" -> List.of(SCALE_BASE, SCALE_ROWS, SCALE_PARTITIONS);
      default -> {
        List<Job> jobs = Arrays.stream(values()).filter(job -> job != DEMO).toList();
        List<String> labels = jobs.stream().map(Job::label).toList();
        if (!labels.contains(name)) {
          throw new IllegalArgumentException(
              "'%s' is not repartition, shapes, scaling, tpch, tpcds or one of %s"
                  .formatted(name, labels));
        }
        yield List.of(jobs.get(labels.indexOf(name)));
      }
    };
  }

  boolean isTiny() {
    return this == TINY || this == MICRO_BATCH;
  }

  String label() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /**
   * Does what is not to be timed, and returns the rest. Unless {@code check} is set, a job with
   * many rows of output discards them, and its answer is null.
   */
  Supplier<Answer> prepare(Inputs inputs, boolean check) {
    SparkSession spark = inputs.spark();
    spark
        .conf()
        .set("spark.sql.adaptive.enabled", this == DEMO || this == SKEWED_JOIN || this == TINY);
    return switch (this) {
      case WIDE_200 -> repartition(inputs.lineitem(16), 200, check);
      case WIDE_2000 -> repartition(inputs.lineitem(16), 2000, check);
      case NARROW_200 -> repartition(inputs.narrow(50_000_000), 200, check);
      case NARROW_2000 -> repartition(inputs.narrow(50_000_000), 2000, check);
      case STRINGS -> repartition(inputs.strings(4), 200, check);
      case INCOMPRESSIBLE -> repartition(inputs.noise(2_000_000), 200, check);
      case SORT -> sort(inputs.lineitem(2), check);
      case SKEWED_JOIN -> skewedJoin(inputs, 4_000_000, 400_000);
      case KRYO -> KryoJob.prepare(inputs.ids(3_000_000), 200);
      case TINY -> () -> Answer.of(spark.sql(TINY_QUERY));
      case MICRO_BATCH -> MicroBatch.prepare(spark);
      case SCALE_BASE -> repartition(inputs.narrow(5_000_000), 200, check);
      case SCALE_ROWS -> repartition(inputs.narrow(50_000_000), 200, check);
      case SCALE_PARTITIONS -> repartition(inputs.narrow(5_000_000), 2000, check);
      case DEMO -> demo(inputs);
    };
  }

  /** The key is the first column. */
  private static Supplier<Answer> repartition(Dataset<Row> input, int partitions, boolean check) {
    Dataset<Row> rows = input.repartition(partitions, col(input.columns()[0]));
    return () -> check ? Sinks.hashWithPartitions(rows) : Sinks.discard(rows);
  }

  private static Supplier<Answer> sort(Dataset<Row> lineitem, boolean check) {
    Dataset<Row> rows = lineitem.orderBy("l_partkey", "l_orderkey", "l_linenumber");
    return () -> check ? Sinks.hashInOrder(rows) : Sinks.discard(rows);
  }

  /** Three facts in ten have one key. The thresholds are scaled down, so that Spark splits it. */
  private static Supplier<Answer> skewedJoin(Inputs inputs, long facts, long keys) {
    RuntimeConfig conf = inputs.spark().conf();
    conf.set("spark.sql.autoBroadcastJoinThreshold", "-1");
    conf.set("spark.sql.adaptive.advisoryPartitionSizeInBytes", "2m");
    conf.set("spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes", "2m");
    String key = "if(id % 10 < 3, 0, pmod(xxhash64(id, 1), " + inputs.count(keys) + ")) AS key";
    Dataset<Row> left = inputs.narrow(facts).selectExpr(key, "id", "amount");
    Dataset<Row> right = inputs.ids(keys).selectExpr("id AS key", "concat('user-', id) AS name");
    Dataset<Row> joined = left.join(right, "key");
    return () -> Sinks.hash(joined);
  }

  private static Supplier<Answer> demo(Inputs inputs) {
    SparkSession spark = inputs.spark();
    for (String table : List.of("orders", "lineitem")) {
      String folder = inputs.data().resolve("demo").resolve(table).toString();
      spark.read().parquet(folder).createOrReplaceTempView(table);
    }
    Dataset<Row> rows = spark.sql(DEMO_QUERY);
    return () -> Answer.of(rows);
  }
}
