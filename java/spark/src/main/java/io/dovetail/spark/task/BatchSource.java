package io.dovetail.spark.task;

import io.dovetail.Batch;
import io.dovetail.DovetailException;
import io.dovetail.Reader;
import io.dovetail.ReaderStats;
import io.dovetail.spark.compat.ReadMetrics;
import io.dovetail.spark.compat.TaskMemory;
import io.dovetail.spark.compat.Tasks;
import io.dovetail.spark.compat.Unchecked;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.util.TaskCompletionListener;

/** A task's native reader, under Spark's rules for kills, metrics and fetch failures. */
public final class BatchSource implements TaskCompletionListener {
  // Small, since each of thousands of short tasks allocates two.
  private static final int BATCH_BYTES = 64 << 10;
  private static final int BATCH_RECORDS = 1024;
  // Spark shows a running task's metrics only every ten seconds.
  private static final int BATCHES_PER_REPORT = 16;
  private static final int KILL_CHECK_MILLIS = 50;

  private final SharedClient client;
  private final ReadRequest request;
  private final TaskContext context;
  private final ShuffleReadMetricsReporter metrics;
  private final TaskMemory memory;

  /** Null once closed. Python's writer thread may be reading while the task's own thread closes. */
  private volatile Reader reader;

  private boolean ended;
  private int batches;
  private Batch latest;
  private Batch previous;
  private long pairsToReport;
  private long reportedBytes;
  private long reportedWaitMillis;

  public BatchSource(
      SharedClient client,
      ReadRequest request,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    this.client = client;
    this.request = request;
    this.context = context;
    this.metrics = metrics;
    this.memory = new TaskMemory(context);
    ended = request.outputs.isEmpty();
    if (!ended) {
      long start = System.nanoTime();
      reader = client.reader(request, context);
      metrics.incFetchWaitTime(TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start));
      ReadMetrics.sumAtEnd(context);
      context.addTaskCompletionListener(this);
      metrics.incRemoteBlocksFetched(request.outputs.stream().mapToLong(map -> map.blocks).sum());
    }
  }

  /**
   * The next records, or null at the end. The batch before stays intact, since Spark may use a row
   * after asking whether another follows.
   */
  public Batch next() {
    if (ended) {
      return null;
    }
    Reader open = reader;
    if (open == null) {
      throw new IllegalStateException("Shuffle " + request.shuffleId + " is read after its task");
    }
    Batch batch = previous == null ? new Batch(BATCH_BYTES, BATCH_RECORDS) : previous;
    previous = latest;
    latest = batch;
    if (!fill(open, batch)) {
      ended = true;
      close();
      return null;
    }
    memory.update(open.memoryUsed());
    if (++batches % BATCHES_PER_REPORT == 0) {
      reportProgress();
    }
    return batch;
  }

  /** Counts a pair that Spark takes. */
  public void countPair() {
    pairsToReport++;
  }

  public void stopIfKilled() {
    Tasks.stopIfKilled(context);
  }

  private boolean fill(Reader open, Batch batch) {
    try {
      Reader.Status status;
      do {
        stopIfKilled();
        status = open.read(batch, KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
      } while (status == Reader.Status.PENDING);
      return status == Reader.Status.RECORDS;
    } catch (DovetailException.OutputLost | DovetailException.OutputCorrupt damage) {
      throw Unchecked.rethrow(request.fetchFailure(damage, context));
    }
  }

  private synchronized void reportProgress() {
    metrics.incRecordsRead(pairsToReport);
    pairsToReport = 0;
    if (reader != null) {
      ReaderStats stats = reader.stats();
      long waitMillis = TimeUnit.NANOSECONDS.toMillis(stats.waitNanos());
      metrics.incRemoteBytesRead(stats.storedBytes() - reportedBytes);
      metrics.incFetchWaitTime(waitMillis - reportedWaitMillis);
      reportedBytes = stats.storedBytes();
      reportedWaitMillis = waitMillis;
    }
  }

  private synchronized void close() {
    try {
      reportProgress();
      if (reader != null) {
        client.noteMissedCopies(request, reader.missedCopies());
      }
    } finally {
      if (reader != null) {
        reader.close();
        reader = null;
        Tasks.countPeakMemory(context, memory.peak());
      }
      memory.release();
      // The task keeps this listener, and may go on to open thousands more.
      latest = null;
      previous = null;
    }
  }

  @Override
  public void onTaskCompletion(TaskContext completed) {
    close();
  }
}
