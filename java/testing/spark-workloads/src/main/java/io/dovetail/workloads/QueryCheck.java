package io.dovetail.workloads;

import io.dovetail.testing.Accelerator;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;

/** Runs TPC queries through Dovetail, and fails unless each gives stock Spark's answer. */
public final class QueryCheck {
  private final List<Query> queries;
  private final Path data;
  private final StockAnswers stock;
  private final NativeExchanges ownExchanges;
  private final Root root;
  private final Optional<ExecutorKiller> killer;
  private final MapWatcher maps;
  private final List<String> problems = new ArrayList<>();
  private long mostStoredBytes;
  private long nativeExchanges;

  private QueryCheck(Options options, String store) throws IOException {
    QuerySet set = QuerySet.valueOf(options.text("--set").toUpperCase(Locale.ROOT));
    queries = set.select(options.list("--queries"));
    data = options.path("--data");
    stock = new StockAnswers(data);
    ownExchanges = new NativeExchanges(data);
    root = Root.named(store);
    maps = new MapWatcher(root.folder());
    killer =
        options
            .optional("--kill-seed")
            .map(Long::parseLong)
            .map(seed -> new ExecutorKiller(seed, queries.size()));
  }

  public static void main(String[] arguments) throws Exception {
    Options options =
        new Options(arguments, "--set", "--queries", "--data", "--stores", "--kill-seed");
    boolean passed = true;
    // The stores share this JVM, since warming one up costs as much as the queries.
    for (String store : options.text("--stores").split("[,\\s]+")) {
      System.out.printf("Spark %s, %s root%n", Engine.sparkVersion(), store);
      List<String> problems = new QueryCheck(options, store).run();
      problems.forEach(problem -> System.out.println("FAILED: " + problem));
      passed &= problems.isEmpty();
    }
    System.exit(passed ? 0 : 1);
  }

  private List<String> run() throws Exception {
    stock.computeMissing(queries, commonConf());
    ownExchanges.computeMissing(queries, commonConf());
    try (SparkSession spark = Engine.DOVETAIL.start(dovetailConf())) {
      QuerySet.registerTables(spark, data);
      spark.sparkContext().addSparkListener(maps);
      killer.ifPresent(spark.sparkContext()::addSparkListener);
      for (Query query : queries) {
        check(query, spark);
      }
      if (Accelerator.chosen() != Accelerator.NONE) {
        checkNativeShuffles(spark);
      }
    }
    System.out.printf(
        "%d of %d queries gave stock Spark's answer. %,d maps finished, %d lost their uploads"
            + " and %d others ran again;"
            + " %d executors were killed and %d tasks failed.%n",
        queries.size() - problems.size(),
        queries.size(),
        maps.finishedMaps(),
        maps.lostUploads(),
        maps.reruns(),
        killer.map(ExecutorKiller::kills).orElse(0),
        maps.failedTasks());
    checkWholeRun();
    return problems;
  }

  private void check(Query query, SparkSession spark) throws IOException {
    long start = System.nanoTime();
    Answer answer = query.run(spark);
    double seconds = (System.nanoTime() - start) / 1e9;
    mostStoredBytes = Math.max(mostStoredBytes, Folders.bytes(root.folder()));
    Optional<String> difference = answer.differenceFrom(stock.get(query));
    difference.ifPresent(text -> problems.add(query.name() + ": " + text));
    long exchanges = NativeExchanges.in(query, spark);
    long expected = ownExchanges.get(query);
    nativeExchanges += exchanges;
    if (difference.isEmpty() && exchanges != expected) {
      problems.add(query.name() + ": " + exchanges + " native exchanges, not " + expected);
    }
    System.out.printf(
        "Dovetail    %-5s %5.1f s %,7d rows  %s%n",
        query.name(), seconds, answer.rows().size(), difference.isEmpty() ? "same" : "DIFFERENT");
  }

  private void checkNativeShuffles(SparkSession spark) throws Exception {
    System.out.printf("Their plans have %,d native exchanges.%n", nativeExchanges);
    require(nativeExchanges > 0, "the accelerator is off");
    if (killer.isEmpty()) {
      spark.sparkContext().listenerBus().waitUntilEmpty();
      long counted = DovetailCounters.get("bytes.compressed");
      System.out.printf(
          "Maps wrote %,d bytes, and Dovetail counted %,d.%n", maps.bytesWritten(), counted);
      require(
          maps.bytesWritten() > 0 && counted >= maps.bytesWritten(), "bytes went past Dovetail");
    }
  }

  private void checkWholeRun() {
    List<File> leftovers = Folders.contents(root.folder());
    require(leftovers.isEmpty(), "the root still holds " + leftovers);
    require(mostStoredBytes > 0, "no object was ever seen in the root");
    require(maps.reruns() == 0, "finished maps ran again");
    if (killer.isPresent()) {
      require(killer.get().kills() > 0, "no executor was killed: select more queries");
    } else {
      require(maps.failedTasks() == 0, "tasks failed");
    }
  }

  private void require(boolean condition, String problem) {
    if (!condition) {
      problems.add(problem);
    }
  }

  /** Several maps and reducers for each shuffle, yet few enough for two cores. */
  private static SparkConf commonConf() {
    return new SparkConf()
        .set("spark.sql.shuffle.partitions", "8")
        .set("spark.sql.files.maxPartitionBytes", "32m");
  }

  private SparkConf dovetailConf() {
    SparkConf conf = commonConf();
    root.settings().forEach(conf::set);
    if (killer.isPresent()) {
      ExecutorKiller.useCluster(conf);
    }
    return conf;
  }
}
