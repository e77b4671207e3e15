package io.dovetail.workloads;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** A JVM with one Spark session, which runs the jobs that {@link WorkerProcess} asks for. */
public final class Worker {
  /** What becomes of a job's rows. */
  enum Sink {
    /** They are the result. */
    SHOW,
    /** The result is their count and a hash of each row with the partition that it reached. */
    HASH,
    /** They go to the noop format, and there is no result. */
    DISCARD
  }

  static final String REPLY_PREFIX = "measurement ";
  private static final long CLEAN_UP_SECONDS = 120;

  private final SparkSession spark;
  private final Path data;
  private final Path shuffleFolder;
  private final AtomicLong rowsRead = new AtomicLong();
  private int oldestShuffle;

  private Worker(SparkSession spark, Path data, Path shuffleFolder) {
    this.spark = spark;
    this.data = data;
    this.shuffleFolder = shuffleFolder;
  }

  public static void main(String[] arguments) throws Exception {
    Engine engine = Engine.valueOf(arguments[0]);
    Path folder = Files.createTempDirectory("shuffle").toAbsolutePath();
    String folderSetting = engine == Engine.STOCK ? "spark.local.dir" : Engine.ROOT_SETTING;
    try (SparkSession spark = engine.start(new SparkConf().set(folderSetting, folder.toString()))) {
      new Worker(spark, Path.of(arguments[1]), folder).serve();
    } finally {
      Folders.delete(folder);
    }
  }

  private void serve() throws IOException, InterruptedException, TimeoutException {
    spark.sparkContext().addSparkListener(new RowCounter());
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      String[] words = line.split(" ");
      Measurement measurement = measure(Job.valueOf(words[0]), Sink.valueOf(words[1]));
      deleteShuffles();
      System.out.println(REPLY_PREFIX + measurement.toLine());
    }
  }

  private Measurement measure(Job job, Sink sink) throws TimeoutException {
    Dataset<Row> rows = job.plan(spark, data);
    rowsRead.set(0);
    long start = System.nanoTime();
    String result = consume(rows, sink);
    double seconds = (System.nanoTime() - start) / 1e9;
    spark.sparkContext().listenerBus().waitUntilEmpty();
    return new Measurement(seconds, Folders.bytes(shuffleFolder), rowsRead.get(), result);
  }

  private static String consume(Dataset<Row> rows, Sink sink) {
    return switch (sink) {
      case SHOW -> table(rows);
      case HASH -> hash(rows);
      case DISCARD -> {
        rows.write().format("noop").mode("overwrite").save();
        yield "";
      }
    };
  }

  private static String table(Dataset<Row> rows) {
    String layout = "%17s".repeat(rows.columns().length) + "%n";
    var table = new StringBuilder(layout.formatted((Object[]) rows.columns()));
    Answer.of(rows).rows().forEach(row -> table.append(layout.formatted(row.toArray())));
    return table.toString();
  }

  /** Sums the halves of the hashes apart, which cannot overflow. */
  private static String hash(Dataset<Row> rows) {
    return rows.selectExpr("xxhash64(*, spark_partition_id()) AS hash")
        .selectExpr("count(*)", "sum(shiftright(hash, 32))", "sum(hash & 4294967295)")
        .collectAsList()
        .toString();
  }

  /** Leaves nothing for the disk or the garbage collector to do during the next run. */
  private void deleteShuffles() throws InterruptedException, TimeoutException {
    SparkContext context = spark.sparkContext();
    for (int end = context.newShuffleId(); oldestShuffle < end; oldestShuffle++) {
      context.cleaner().get().doCleanupShuffle(oldestShuffle, true);
    }
    System.gc();
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(CLEAN_UP_SECONDS);
    while (Folders.bytes(shuffleFolder) > 0) {
      if (System.nanoTime() > deadline) {
        throw new TimeoutException("removed shuffles are still stored in " + shuffleFolder);
      }
      Thread.sleep(20);
    }
  }

  private final class RowCounter extends SparkListener {
    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
      if (event.taskMetrics() != null) {
        rowsRead.addAndGet(event.taskMetrics().shuffleReadMetrics().recordsRead());
      }
    }
  }
}
