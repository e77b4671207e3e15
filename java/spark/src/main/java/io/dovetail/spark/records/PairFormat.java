package io.dovetail.spark.records;

import io.dovetail.Batch;
import io.dovetail.spark.task.BatchSink;
import io.dovetail.spark.task.BatchSource;
import java.io.InputStream;
import java.util.function.Supplier;
import org.apache.spark.ShuffleDependency;

/** For serializers such as Kryo, whose output may be reordered as bytes: a record is one pair. */
final class PairFormat extends SerializedFormat {
  PairFormat(ShuffleDependency<Object, Object, Object> dependency) {
    super(dependency);
  }

  @Override
  boolean needsGrouping() {
    return false;
  }

  @Override
  Encoder encoder(BatchSink sink) {
    Buffer buffer = new Buffer();
    return new Encoder() {
      @Override
      public void add(int partition, Object key, Object value) {
        buffer.add(key, value);
        buffer.stream.flush();
        buffer.moveTo(sink, partition);
      }

      @Override
      public void flush() {}

      @Override
      public void close() {
        buffer.stream.close();
      }
    };
  }

  @Override
  Supplier<InputStream> streams(BatchSource source) {
    Joined joined = new Joined(source);
    return () -> {
      if (!joined.hasMore()) {
        return null;
      }
      // Kryo reports some failures as the end of the stream, which would drop pairs in silence.
      if (joined.opened) {
        throw new IllegalStateException("The shuffle's serializer stopped before the data's end");
      }
      joined.opened = true;
      return joined;
    };
  }

  /** All records as one stream. Its failures are not IOExceptions, so none can pass for its end. */
  private static final class Joined extends InputStream {
    private final BatchSource source;
    private byte[] data;
    private int position;
    private int end;
    private boolean opened;

    Joined(BatchSource source) {
      this.source = source;
    }

    boolean hasMore() {
      while (position == end) {
        Batch batch = source.next();
        if (batch == null) {
          return false;
        }
        data = batch.data();
        position = batch.offset();
        end = position + batch.bytes();
      }
      return true;
    }

    @Override
    public int read() {
      return hasMore() ? data[position++] & 0xff : -1;
    }

    @Override
    public int read(byte[] target, int offset, int length) {
      if (length == 0) {
        return 0;
      }
      if (!hasMore()) {
        return -1;
      }
      int taken = Math.min(length, end - position);
      System.arraycopy(data, position, target, offset, taken);
      position += taken;
      return taken;
    }
  }
}
