package io.dovetail.spark.task;

import io.dovetail.Batch;
import io.dovetail.Commit;
import io.dovetail.Writer;
import io.dovetail.spark.compat.TaskMemory;
import io.dovetail.spark.compat.Tasks;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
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
  private final Consumer<Batch> inspector;
  private final TaskMemory memory;
  private final TaskContext context;
  private final ShuffleWriteMetricsReporter metrics;
  private long pairsToReport;

  BatchSink(
      Writer writer,
      Consumer<Batch> inspector,
      TaskMemory memory,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics) {
    this.writer = writer;
    this.inspector = inspector;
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

  /** Adds a record that holds no pairs, for the caller to fill before its next call. */
  public ByteBuffer reserve(int partition, int length) {
    if (!batch.hasRoom(length)) {
      send();
      memory.update(writer.memoryUsed());
    }
    int at = batch.reserve(partition, length);
    return ByteBuffer.wrap(batch.data(), at, length);
  }

  Commit commit() {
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
    inspector.accept(batch);
    do {
      Tasks.stopIfKilled(context);
    } while (!writer.write(batch, KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS));
    metrics.incWriteTime(System.nanoTime() - start);
    metrics.incRecordsWritten(pairsToReport);
    pairsToReport = 0;
  }
}
