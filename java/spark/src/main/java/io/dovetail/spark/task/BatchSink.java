package io.dovetail.spark.task;

import io.dovetail.Batch;
import io.dovetail.Commit;
import io.dovetail.Writer;
import io.dovetail.spark.compat.TaskMemory;
import io.dovetail.spark.compat.Tasks;
import io.dovetail.spark.sizes.PlannedSizes;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.unsafe.Platform;

/** Gathers a task's records for its native writer, under Spark's rules for kills and metrics. */
public final class BatchSink {
  private static final int BATCH_BYTES = 128 << 10;
  private static final int BATCH_RECORDS = 4096;
  private static final int SHORT_ROW_BYTES = 48;
  private static final int KILL_CHECK_MILLIS = 50;

  private final Batch batch = new Batch(BATCH_BYTES, BATCH_RECORDS);
  private final Writer writer;
  private final PlannedSizes sizes;
  private final TaskMemory memory;
  private final TaskContext context;
  private final ShuffleWriteMetricsReporter metrics;
  private long pairsToReport;

  public BatchSink(
      Writer writer,
      PlannedSizes sizes,
      TaskMemory memory,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics) {
    this.writer = writer;
    this.sizes = sizes;
    this.memory = memory;
    this.context = context;
    this.metrics = metrics;
  }

  /** Copies a record that holds so many pairs. It is addressed as {@link Platform} does. */
  public void add(int partition, Object base, long offset, int length, int pairs) {
    boolean full = !batch.hasRoom(length);
    if (full) {
      send();
    }
    int at = batch.reserve(partition, length);
    long target = (long) Platform.BYTE_ARRAY_OFFSET + at;
    if (length <= SHORT_ROW_BYTES && (length | at) % Long.BYTES == 0) {
      // The row was just written in words, and a wider load would wait for those stores.
      byte[] data = batch.data();
      for (int done = 0; done < length; done += Long.BYTES) {
        Platform.putLong(data, target + done, Platform.getLong(base, offset + done));
      }
    } else if (base instanceof byte[]) {
      // The checks in copyMemory would cost more than the copy.
      System.arraycopy(base, (int) (offset - Platform.BYTE_ARRAY_OFFSET), batch.data(), at, length);
    } else {
      Platform.copyMemory(base, offset, batch.data(), target, length);
    }
    pairsToReport += pairs;
    if (full) {
      memory.update(writer.memoryUsed());
    }
  }

  public Commit commit() {
    send();
    long start = System.nanoTime();
    Optional<Commit> commit;
    do {
      Tasks.stopIfKilled(context);
      commit = writer.commit(KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
    } while (!commit.isPresent());
    metrics.incWriteTime(System.nanoTime() - start);
    return commit.get();
  }

  private void send() {
    long start = System.nanoTime();
    sizes.inspect(batch);
    do {
      Tasks.stopIfKilled(context);
    } while (!writer.write(batch, KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS));
    metrics.incWriteTime(System.nanoTime() - start);
    metrics.incRecordsWritten(pairsToReport);
    pairsToReport = 0;
  }
}
