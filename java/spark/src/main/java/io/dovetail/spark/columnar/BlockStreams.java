package io.dovetail.spark.columnar;

import io.dovetail.Batch;
import io.dovetail.spark.compat.Unchecked;
import io.dovetail.spark.task.BatchSource;
import io.dovetail.spark.task.ReadRequest;
import io.dovetail.spark.task.SharedClient;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;

/**
 * Joins a task's records into the engine's blocks again. Asking for the next ends the one before.
 * It relies on the reader to give each map's records for a partition in a row, and checks that.
 */
public final class BlockStreams implements Iterator<Tuple2<BlockId, InputStream>> {
  private final int shuffleId;
  private final BatchSource source;

  private Batch batch;
  private int nextIndex;
  private int nextOffset;

  /** What is unread of the latest record. */
  private ByteBuffer record = ByteBuffer.allocate(0);

  /** The latest. */
  private Block block;

  private volatile Exception failure;

  public BlockStreams(
      SharedClient client,
      ReadRequest request,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    shuffleId = request.shuffleId;
    source = new BatchSource(client, request, context, metrics);
    context.addTaskCompletionListener((TaskCompletionListener) this::requireFailureWasSeen);
  }

  /** Native code calls these streams. If it took a failure for their end, rows would be lost. */
  private void requireFailureWasSeen(TaskContext task) {
    if (failure != null && !task.isFailed()) {
      throw Unchecked.rethrow(failure);
    }
  }

  @Override
  public boolean hasNext() {
    while (block != null && block.left > 0) {
      block.isSkipped = true;
      block.left -= block.current().remaining();
      record = ByteBuffer.allocate(0);
    }
    return hasRecord();
  }

  @Override
  public Tuple2<BlockId, InputStream> next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    block = new Block(batch.partitions()[nextIndex], takeRecord().getInt(), record.getLong());
    return new Tuple2<>(new ShuffleBlockId(shuffleId, block.map, block.partition), block);
  }

  private boolean hasRecord() {
    if (failure != null) {
      throw Unchecked.rethrow(failure);
    }
    if (batch == null || nextIndex == batch.size()) {
      try {
        batch = source.next();
      } catch (Exception e) {
        throw fail(e);
      }
      nextIndex = 0;
      nextOffset = batch == null ? 0 : batch.offset();
    }
    return batch != null;
  }

  private ByteBuffer takeRecord() {
    int length = batch.lengths()[nextIndex++];
    record = ByteBuffer.wrap(batch.data(), nextOffset, length);
    nextOffset += length;
    return record;
  }

  private RuntimeException fail(Exception cause) {
    failure = cause;
    return Unchecked.rethrow(cause);
  }

  private final class Block extends InputStream {
    final int partition;
    final int map;
    long left;
    boolean isSkipped;

    Block(int partition, int map, long length) {
      this.partition = partition;
      this.map = map;
      left = length;
    }

    /** Has at least a byte. The engine checks nothing, so a record out of place must stop here. */
    ByteBuffer current() {
      if (!record.hasRemaining()
          && !(hasRecord()
              && batch.partitions()[nextIndex] == partition
              && takeRecord().getInt() == map
              && record.getLong() == left)) {
        String block = "partition " + partition + " of map " + map + " of shuffle " + shuffleId;
        throw fail(new IllegalStateException("Dovetail lost its place in " + block));
      }
      return record;
    }

    /** A block whose rest was passed over must not seem to have ended. */
    private int end() {
      if (isSkipped) {
        throw fail(new IllegalStateException("The engine read a block after asking for the next"));
      }
      return -1;
    }

    @Override
    public int read() {
      if (left == 0) {
        return end();
      }
      int value = current().get() & 0xff;
      left--;
      return value;
    }

    /** Gives all that is asked for, since Gluten takes a short read for the end. */
    @Override
    public int read(byte[] target, int offset, int length) {
      int done = 0;
      while (done < length && left > 0) {
        int count = Math.min(length - done, current().remaining());
        record.get(target, offset + done, count);
        done += count;
        left -= count;
      }
      return done == 0 && length > 0 ? end() : done;
    }
  }
}
