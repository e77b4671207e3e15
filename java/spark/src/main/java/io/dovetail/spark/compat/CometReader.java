package io.dovetail.spark.compat;

import java.io.IOException;
import java.io.InputStream;
import java.util.function.Supplier;
import org.apache.comet.Native;
import org.apache.comet.vector.NativeUtil;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.sql.comet.execution.shuffle.CometColumnarShuffle$;
import org.apache.spark.sql.comet.execution.shuffle.CometShuffleDependency;
import org.apache.spark.sql.comet.execution.shuffle.CometShuffleReader;
import org.apache.spark.sql.comet.execution.shuffle.NativeBatchDecoderIterator;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.storage.BlockId;
import org.apache.spark.util.TaskCompletionListener;
import scala.Option;
import scala.Product2;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** Gives Comet its blocks: as batches for the JVM, or as one stream of frames for native code. */
public final class CometReader<K, C> implements CometShuffleReader<K, C> {
  private static final int BUFFER_BYTES = 64 << 10;

  private final CometShuffleDependency dependency;
  private final Supplier<java.util.Iterator<Tuple2<BlockId, InputStream>>> blocks;
  private final TaskContext task;
  private final ShuffleReadMetricsReporter metrics;

  public CometReader(
      Object dependency,
      Supplier<java.util.Iterator<Tuple2<BlockId, InputStream>>> blocks,
      TaskContext task,
      ShuffleReadMetricsReporter metrics) {
    this.dependency = (CometShuffleDependency) dependency;
    this.blocks = blocks;
    this.task = task;
    this.metrics = metrics;
  }

  /** Comet leaves some shuffles to Spark's rows. */
  public static boolean isColumnar(Object dependency) {
    return dependency instanceof CometShuffleDependency;
  }

  @Override
  public InputStream readAsRawStream() {
    return new Frames(blocks.get());
  }

  @Override
  public Iterator<Product2<K, C>> read() {
    NativeUtil arrays = new NativeUtil();
    task.addTaskCompletionListener((TaskCompletionListener) ended -> arrays.close());
    NativeBatchDecoderIterator batches =
        new NativeBatchDecoderIterator(
            readAsRawStream(),
            dependency.decodeTime(),
            new Native(),
            arrays,
            false,
            Option.empty(),
            BUFFER_BYTES);
    task.addTaskCompletionListener((TaskCompletionListener) ended -> batches.close());
    return new AbstractIterator<Product2<K, C>>() {
      @Override
      public boolean hasNext() {
        Tasks.stopIfKilled(task);
        return batches.hasNext();
      }

      @Override
      @SuppressWarnings("unchecked")
      public Product2<K, C> next() {
        ColumnarBatch batch = batches.next();
        metrics.incRecordsRead(batch.numRows());
        return (Product2<K, C>) new Tuple2<>(0, batch);
      }
    };
  }

  /** Unlike a SequenceInputStream, it does not fetch all that is left when it is closed early. */
  private final class Frames extends InputStream {
    private final java.util.Iterator<Tuple2<BlockId, InputStream>> rest;
    private InputStream block;

    Frames(java.util.Iterator<Tuple2<BlockId, InputStream>> blocks) {
      rest = blocks;
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
    }

    @Override
    public int read(byte[] target, int offset, int length) throws IOException {
      while (block != null || rest.hasNext()) {
        if (block == null) {
          block = decrypting(rest.next()._2());
        }
        int count = block.read(target, offset, length);
        if (count >= 0) {
          return count;
        }
        close();
      }
      return -1;
    }

    /** Comet's writers in the JVM apply Spark's own encryption to each block. */
    private InputStream decrypting(InputStream stored) {
      return dependency.shuffleType() == CometColumnarShuffle$.MODULE$
          ? SparkEnv.get().serializerManager().wrapForEncryption(stored)
          : stored;
    }

    @Override
    public void close() throws IOException {
      if (block != null) {
        block.close();
        block = null;
      }
    }
  }
}
