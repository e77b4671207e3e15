package io.dovetail.spark.columnar;

import io.dovetail.WriterOptions;
import io.dovetail.spark.compat.EngineOutput;
import io.dovetail.spark.compat.SparkProcess;
import io.dovetail.spark.task.BatchSink;
import io.dovetail.spark.task.DovetailHandle;
import io.dovetail.spark.task.SharedClient;
import io.dovetail.spark.task.TaskWriter;
import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Arrays;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import scala.Product2;
import scala.collection.Iterator;

/** Lets the engine write its file, cuts that into records, and deletes it. */
public final class BlockWriter<K, V> extends TaskWriter<K, V> {
  /** A record starts with its map, and with the bytes of its block from there on. */
  static final int HEADER_BYTES = Integer.BYTES + Long.BYTES;

  private static final int RECORD_BYTES = 64 << 10;

  private final EngineOutput.Engine<K, V> engine;

  public BlockWriter(
      SharedClient client,
      ShuffleHandle handle,
      long mapId,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics,
      EngineOutput.Engine<K, V> engine) {
    super(client, handle, mapId, context, metrics);
    this.engine = engine;
  }

  @Override
  public void write(Iterator<Product2<K, V>> input) throws IOException {
    int partitions = DovetailHandle.shuffle(handle).partitions();
    try (EngineOutput output = EngineOutput.write(engine, input, handle, context, metrics)) {
      // These are the sizes that the engine's own shuffle would have Spark plan with.
      store(
          WriterOptions.DEFAULT.precompressed(SparkProcess.compressesShuffles()),
          sink -> copy(output, sink),
          batch -> {},
          commit -> Arrays.copyOf(output.lengths, partitions));
    }
  }

  private void copy(EngineOutput output, BatchSink sink) {
    try {
      for (int partition = 0; partition < output.lengths.length; partition++) {
        for (long left = output.lengths[partition]; left > 0; ) {
          int length = (int) Math.min(left, RECORD_BYTES - HEADER_BYTES);
          ByteBuffer record = sink.reserve(partition, HEADER_BYTES + length);
          fill(record.putInt(context.partitionId()).putLong(left), output.file());
          left -= length;
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException("Dovetail cannot read the engine's shuffle file", e);
    }
  }

  private static void fill(ByteBuffer record, FileChannel file) throws IOException {
    while (record.hasRemaining()) {
      if (file.read(record) < 0) {
        throw new EOFException("it is shorter than its partitions");
      }
    }
  }
}
