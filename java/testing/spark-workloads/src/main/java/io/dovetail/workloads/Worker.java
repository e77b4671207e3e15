package io.dovetail.workloads;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.dovetail.testing.Accelerator;
import io.dovetail.testing.Await;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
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
  private final Storage storage;
  private final Map<String, SparkSession> sessions = new HashMap<>();
  private final AtomicLong rowsWritten = new AtomicLong();
  private final AtomicLong rowsRead = new AtomicLong();
  private final AtomicLong writeNanos = new AtomicLong();
  private final AtomicLong fetchMillis = new AtomicLong();
  private int oldestShuffle;

  private Worker(Contender contender, SparkSession spark, Path data, Storage storage) {
    this.contender = contender;
    this.spark = spark;
    this.data = data;
    this.storage = storage;
  }

  public static void main(String[] arguments) throws Exception {
    Contender contender = Contender.valueOf(arguments[0]);
    // This JVM is stopped while the others run, and must not be taken for dead or slow.
    SparkConf conf = new SparkConf().set("spark.network.timeout", "1d");
    conf.set("spark.cleaner.referenceTracking.blocking.timeout", "1d");
    conf.set("spark.worker.timeout", "86400");
    conf.set("spark.executor.extraClassPath", System.getProperty("java.class.path"));
    for (String setting : List.of(arguments).subList(2, arguments.length)) {
      String[] parts = setting.split("=", 2);
      conf.set(parts[0], parts[1]);
    }
    try (Storage storage = new Storage(contender)) {
      storage.settings().forEach(conf::setIfMissing);
      try (SparkSession spark = contender.engine().start(conf)) {
        int processes = 1 + conf.getInt("spark.executor.instances", 0);
        Await.until(
            "the executors have started",
            () -> spark.sparkContext().getExecutorMemoryStatus().size() == processes);
        new Worker(contender, spark, Path.of(arguments[1]), storage).serve();
        MicroBatch.stop();
      }
    }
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
    List.of(rowsWritten, rowsRead, writeNanos, fetchMillis).forEach(total -> total.set(0));
    long bytesBefore = storage.bytes();
    Map<String, Long> countsBefore = storage.counts();
    List<ProcessHandle> servers = storage.servers();
    List<ProcessHandle> own = new ArrayList<>(List.of(ProcessHandle.current()));
    ProcessHandle.current().children().filter(it -> !servers.contains(it)).forEach(own::add);
    Usage.Meter server = new Usage.Meter(servers);
    Usage.Meter self = new Usage.Meter(own);

    long start = System.nanoTime();
    Answer answer = work.get();
    double seconds = (System.nanoTime() - start) / 1e9;
    Usage ownUsage = self.read();
    Usage serverUsage = server.read();

    spark.sparkContext().listenerBus().waitUntilEmpty();
    long storedBytes = storage.bytes() - bytesBefore;
    deleteShuffles();
    // After a run of a second or so, a full collection would cost more than it evens out.
    // Only a collection frees the broadcasts of earlier queries, so they get one when they pile up.
    Runtime heap = Runtime.getRuntime();
    boolean isFillingUp = heap.totalMemory() - heap.freeMemory() > heap.maxMemory() / 2;
    if (request.job() != null ? !request.job().isTiny() : isFillingUp) {
      System.gc();
    }
    Map<String, Long> counters = storage.counts();
    counters.replaceAll((name, count) -> count - countsBefore.get(name));
    counters.put("write.millis", writeNanos.get() / 1_000_000);
    counters.put("fetch.millis", fetchMillis.get());
    if (contender.engine() == Engine.DOVETAIL && spark.sparkContext().isLocal()) {
      counters.putAll(DovetailCounters.memory());
    }
    return new Measurement(
        seconds,
        ownUsage,
        serverUsage,
        storedBytes,
        rowsRead.get(),
        counters,
        answer != null ? answer : countOfDiscardedRows());
  }

  /** Each job and query set has a session, with its own settings and tables. */
  private Supplier<Answer> prepare(Request request) throws Exception {
    if (request.job() != Job.MICRO_BATCH) {
      MicroBatch.stop();
    }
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
    // Gluten counts a batch that it reads as one record.
    if (Accelerator.chosen() == Accelerator.GLUTEN && rowsRead.get() > 0) {
      return Answer.ofNumbers(rowsWritten.get());
    }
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
    Await.until("removed shuffles have gone", () -> storage.bytes() <= IDLE_BYTES);
  }

  private final class RowCounter extends SparkListener {
    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
      if (event.taskMetrics() != null) {
        rowsWritten.addAndGet(event.taskMetrics().shuffleWriteMetrics().recordsWritten());
        rowsRead.addAndGet(event.taskMetrics().shuffleReadMetrics().recordsRead());
        writeNanos.addAndGet(event.taskMetrics().shuffleWriteMetrics().writeTime());
        fetchMillis.addAndGet(event.taskMetrics().shuffleReadMetrics().fetchWaitTime());
      }
    }
  }
}
