package io.dovetail.workloads;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.dovetail.testing.Await;
import io.dovetail.testing.TestStore;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.SparkSession;

/**
 * A JVM with Spark and one contender, which runs what {@link WorkerProcess} asks for. The arguments
 * are the contender, the data folder, and Spark settings as KEY=VALUE.
 */
public final class Worker {
  static final ObjectMapper JSON = new ObjectMapper();
  static final String REPLY_PREFIX = "reply ";

  /** An application keeps a few bytes in its root even when it has no shuffle. */
  private static final long IDLE_BYTES = 4096;

  private final Contender contender;
  private final SparkSession spark;
  private final Path data;
  private final Path shuffleFolder;
  private final Map<String, SparkSession> sessions = new HashMap<>();
  private final AtomicLong rowsWritten = new AtomicLong();
  private final AtomicLong rowsRead = new AtomicLong();
  private int oldestShuffle;

  private Worker(Contender contender, SparkSession spark, Path data, Path shuffleFolder) {
    this.contender = contender;
    this.spark = spark;
    this.data = data;
    this.shuffleFolder = shuffleFolder;
  }

  public static void main(String[] arguments) throws Exception {
    Contender contender = Contender.valueOf(arguments[0]);
    Path scratch = Files.createTempDirectory("shuffle").toAbsolutePath();
    Root root = root(contender, scratch);
    // This JVM is stopped while the others run, and must not be taken for dead or slow.
    SparkConf conf = new SparkConf().set("spark.network.timeout", "1d");
    conf.set("spark.cleaner.referenceTracking.blocking.timeout", "1d");
    root.settings().forEach(conf::set);
    for (String setting : List.of(arguments).subList(2, arguments.length)) {
      String[] parts = setting.split("=", 2);
      conf.set(parts[0], parts[1]);
    }
    try (SparkSession spark = contender.engine().start(conf)) {
      new Worker(contender, spark, Path.of(arguments[1]), root.folder()).serve();
    } finally {
      Folders.delete(scratch);
    }
  }

  private static Root root(Contender contender, Path scratch) {
    if (contender.usesMinio()) {
      return Root.minio();
    }
    String setting = contender == Contender.LOCAL ? Engine.ROOT_SETTING : "spark.local.dir";
    return new Root(Map.of(setting, scratch.toString()), scratch);
  }

  private void serve() throws Exception {
    spark.sparkContext().addSparkListener(new RowCounter());
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      Measurement measurement = measure(JSON.readValue(line, Request.class));
      System.out.println(REPLY_PREFIX + JSON.writeValueAsString(measurement));
    }
  }

  private Measurement measure(Request request) throws Exception {
    Supplier<Answer> work = prepare(request);
    rowsWritten.set(0);
    rowsRead.set(0);
    long bytesBefore = Folders.bytes(shuffleFolder);
    boolean dovetail = contender.engine() == Engine.DOVETAIL;
    Map<String, Long> countersBefore = dovetail ? DovetailCounters.read() : Map.of();
    Usage.Meter server =
        contender.usesMinio()
            ? new Usage.Meter(Long.parseLong(TestStore.S3.variable("PID")))
            : null;
    Usage.Meter self = new Usage.Meter(ProcessHandle.current().pid());

    long start = System.nanoTime();
    Answer answer = work.get();
    double seconds = (System.nanoTime() - start) / 1e9;

    Usage ownUsage = self.read();
    Usage serverUsage = server == null ? Usage.NONE : server.read();
    spark.sparkContext().listenerBus().waitUntilEmpty();
    long storedBytes = Folders.bytes(shuffleFolder) - bytesBefore;
    deleteShuffles();
    // After a run of a second or so, a full collection would cost more than it evens out.
    if (request.job() != null && request.job() != Job.TINY) {
      System.gc();
    }
    return new Measurement(
        seconds,
        ownUsage,
        serverUsage,
        storedBytes,
        rowsRead.get(),
        dovetail ? DovetailCounters.since(countersBefore) : Map.of(),
        answer != null ? answer : countOfDiscardedRows());
  }

  /** Each job and query set has a session, with its own settings and tables. */
  private Supplier<Answer> prepare(Request request) throws IOException {
    boolean isNew = !sessions.containsKey(request.work());
    SparkSession session = sessions.computeIfAbsent(request.work(), work -> spark.newSession());
    if (request.job() != null) {
      Inputs inputs = new Inputs(session, data, request.size(), request.share());
      return request.job().prepare(inputs, request.check());
    }
    if (isNew) {
      QuerySet.registerTables(session, data.resolve(request.work() + "-1"));
    }
    String text = request.set().select(List.of(request.query())).get(0).orderedText(session);
    return () -> Answer.of(session.sql(text));
  }

  private Answer countOfDiscardedRows() {
    if (rowsRead.get() == 0 || rowsRead.get() != rowsWritten.get()) {
      throw new IllegalStateException(
          rowsWritten + " rows were written, and " + rowsRead + " read");
    }
    return Answer.ofNumbers(rowsRead.get());
  }

  /** Leaves nothing for the disk or the store to do during the next run. */
  private void deleteShuffles() {
    SparkContext context = spark.sparkContext();
    for (int end = context.newShuffleId(); oldestShuffle < end; oldestShuffle++) {
      context.cleaner().get().doCleanupShuffle(oldestShuffle, true);
    }
    // The next shuffle's id follows the one just taken.
    oldestShuffle++;
    Await.until(
        "removed shuffles have left " + shuffleFolder,
        () -> Folders.bytes(shuffleFolder) <= IDLE_BYTES);
  }

  private final class RowCounter extends SparkListener {
    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
      if (event.taskMetrics() != null) {
        rowsWritten.addAndGet(event.taskMetrics().shuffleWriteMetrics().recordsWritten());
        rowsRead.addAndGet(event.taskMetrics().shuffleReadMetrics().recordsRead());
      }
    }
  }
}
