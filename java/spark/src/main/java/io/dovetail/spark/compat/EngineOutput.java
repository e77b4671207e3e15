package io.dovetail.spark.compat;

import java.io.Closeable;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.util.Arrays;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/** The local file that an engine's own shuffle writer leaves. It has no name while it is read. */
public final class EngineOutput implements Closeable {
  /** A native engine's own shuffle, for one task. */
  public interface Engine<K, V> {
    ShuffleWriter<K, V> writer(long mapId, ShuffleWriteMetricsReporter metrics);
  }

  /** Of the partitions, which lie in the file back to back. */
  public final long[] lengths;

  /** Null if all partitions are empty. */
  private final FileChannel file;

  /** Goes by Spark's index of offsets, since not every writer reports its partitions' lengths. */
  private EngineOutput(File index, File data) throws IOException {
    LongBuffer offsets = ByteBuffer.wrap(Files.readAllBytes(index.toPath())).asLongBuffer();
    lengths = new long[offsets.limit() - 1];
    Arrays.setAll(lengths, partition -> offsets.get(partition + 1) - offsets.get(partition));
    long total = Arrays.stream(lengths).sum();
    if (total != data.length()) {
      throw new IOException(data + " has " + data.length() + " bytes, and its partitions " + total);
    }
    file = total == 0 ? null : FileChannel.open(data.toPath());
  }

  public static <K, V> EngineOutput write(
      Engine<K, V> engine,
      Iterator<Product2<K, V>> input,
      ShuffleHandle handle,
      TaskContext task,
      ShuffleWriteMetricsReporter metrics)
      throws IOException {
    // Not the map id, which all attempts of a map share under the old fetch protocol.
    long fileId = task.taskAttemptId();
    ShuffleWriter<K, V> writer = engine.writer(fileId, new WithoutBytes(metrics));
    IndexShuffleBlockResolver files =
        (IndexShuffleBlockResolver) SparkProcess.shuffleManager().shuffleBlockResolver();
    try {
      run(writer, input);
      File data = files.getDataFile(handle.shuffleId(), fileId);
      return new EngineOutput(files.getIndexFile(handle.shuffleId(), fileId, Option.empty()), data);
    } finally {
      files.removeDataByMap(handle.shuffleId(), fileId);
    }
  }

  private static <K, V> void run(ShuffleWriter<K, V> writer, Iterator<Product2<K, V>> input)
      throws IOException {
    try {
      writer.write(input);
    } catch (Exception failure) {
      try {
        writer.stop(false);
      } catch (RuntimeException another) {
        failure.addSuppressed(another);
      }
      throw failure;
    }
    writer.stop(true);
  }

  public FileChannel file() {
    return file;
  }

  @Override
  public void close() throws IOException {
    if (file != null) {
      file.close();
    }
  }

  /** A task's bytes are those that Dovetail stores, and must not be counted twice. */
  private static final class WithoutBytes implements ShuffleWriteMetricsReporter {
    private final ShuffleWriteMetricsReporter task;

    WithoutBytes(ShuffleWriteMetricsReporter task) {
      this.task = task;
    }

    @Override
    public void incBytesWritten(long bytes) {}

    @Override
    public void decBytesWritten(long bytes) {}

    @Override
    public void incRecordsWritten(long records) {
      task.incRecordsWritten(records);
    }

    @Override
    public void decRecordsWritten(long records) {
      task.decRecordsWritten(records);
    }

    @Override
    public void incWriteTime(long nanos) {
      task.incWriteTime(nanos);
    }
  }
}
