package io.dovetail.spark.records;

import io.dovetail.Batch;
import io.dovetail.spark.task.BatchSink;
import io.dovetail.spark.task.BatchSource;
import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;

/**
 * For serializers such as Java's, whose streams have headers and back-references: a record is a
 * whole, closed stream of pairs of one partition.
 */
final class ChunkFormat extends SerializedFormat {
  private static final int CHUNK_BYTES = 128 << 10;
  private static final int ALL_CHUNKS_BYTES = 4 << 20;
  private static final int MAX_OPEN_CHUNKS = 1024;

  ChunkFormat(ShuffleDependency<Object, Object, Object> dependency) {
    super(dependency);
  }

  /** Up to Spark's own threshold, pairs are serialized at once, and jobs may rely on that. */
  @Override
  boolean needsGrouping() {
    return dependency.partitioner().numPartitions()
        > SparkEnv.get().conf().getInt("spark.shuffle.sort.bypassMergeThreshold", 200);
  }

  @Override
  Encoder encoder(BatchSink sink) {
    return new Encoder() {
      private final Map<Integer, Buffer> open = new HashMap<>();
      private long openBytes;

      @Override
      public void add(int partition, Object key, Object value) {
        Buffer chunk = open.computeIfAbsent(partition, absent -> new Buffer());
        openBytes -= chunk.size();
        chunk.add(key, value);
        if (chunk.size() >= CHUNK_BYTES) {
          finish(partition, open.remove(partition));
        } else {
          openBytes += chunk.size();
        }
        if (openBytes >= ALL_CHUNKS_BYTES || open.size() > MAX_OPEN_CHUNKS) {
          flush();
        }
      }

      @Override
      public void flush() {
        open.forEach(this::finish);
        open.clear();
        openBytes = 0;
      }

      @Override
      public void close() {
        flush();
      }

      private void finish(int partition, Buffer chunk) {
        chunk.stream.close();
        chunk.moveTo(sink, partition);
      }
    };
  }

  @Override
  Supplier<InputStream> streams(BatchSource source) {
    return new Supplier<InputStream>() {
      private Batch batch;
      private int index;
      private int offset;

      @Override
      public InputStream get() {
        if (batch == null || index == batch.size()) {
          batch = source.next();
          if (batch == null) {
            return null;
          }
          index = 0;
          offset = batch.offset();
        }
        int length = batch.lengths()[index++];
        offset += length;
        return new ByteArrayInputStream(batch.data(), offset - length, length);
      }
    };
  }
}
