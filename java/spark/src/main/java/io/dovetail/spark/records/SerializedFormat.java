package io.dovetail.spark.records;

import io.dovetail.spark.compat.Sorter;
import io.dovetail.spark.task.BatchSink;
import io.dovetail.spark.task.BatchSource;
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.util.NoSuchElementException;
import java.util.function.Supplier;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.unsafe.Platform;
import scala.Product2;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/** What the formats that run the shuffle's serializer share. */
abstract class SerializedFormat implements RecordFormat {
  private static final ClassTag<Object> ANY = ClassTag$.MODULE$.apply(Object.class);

  final ShuffleDependency<Object, Object, Object> dependency;
  final SerializerInstance serializer;

  SerializedFormat(ShuffleDependency<Object, Object, Object> dependency) {
    this.dependency = dependency;
    this.serializer = dependency.serializer().newInstance();
  }

  /** Turns pairs into records for a sink. */
  interface Encoder {
    void add(int partition, Object key, Object value);

    /** Hands over all that it holds. More pairs may follow. */
    void flush();

    /** Hands over all that it holds, and frees the serializer's streams. */
    void close();
  }

  abstract Encoder encoder(BatchSink sink);

  /** Whether the encoder needs all of one partition before any of the next. */
  abstract boolean needsGrouping();

  /** Gives one stream after another for the serializer to read, then null. */
  abstract Supplier<InputStream> streams(BatchSource source);

  @Override
  public final void encode(
      Iterator<Product2<Object, Object>> pairs, BatchSink sink, TaskContext context) {
    Encoder encoder = encoder(sink);
    if (dependency.mapSideCombine() || needsGrouping()) {
      encodeGrouped(pairs, encoder, context);
    } else {
      Partitioner partitioner = dependency.partitioner();
      while (pairs.hasNext()) {
        Product2<Object, Object> pair = pairs.next();
        encoder.add(partitioner.getPartition(pair._1()), pair._1(), pair._2());
      }
    }
    encoder.close();
  }

  private void encodeGrouped(
      Iterator<Product2<Object, Object>> pairs, Encoder encoder, TaskContext context) {
    Sorter.group(
        dependency,
        pairs,
        context,
        (group, partition) -> {
          while (group.hasNext()) {
            Product2<Object, Object> pair = group.next();
            encoder.add(partition, pair._1(), pair._2());
          }
          encoder.flush();
        });
  }

  @Override
  public final Iterator<Product2<Object, Object>> decode(BatchSource source) {
    Supplier<InputStream> streams = streams(source);
    return new AbstractIterator<Product2<Object, Object>>() {
      private Iterator<Tuple2<Object, Object>> pairs;

      @Override
      public boolean hasNext() {
        source.stopIfKilled();
        while (pairs == null || !pairs.hasNext()) {
          InputStream stream = streams.get();
          if (stream == null) {
            return false;
          }
          pairs = serializer.deserializeStream(stream).asKeyValueIterator();
        }
        return true;
      }

      @Override
      public Product2<Object, Object> next() {
        if (!hasNext()) {
          throw new NoSuchElementException("the shuffle has no more pairs");
        }
        source.countPair();
        return pairs.next();
      }
    };
  }

  /** A serializer's stream into memory. */
  final class Buffer extends ByteArrayOutputStream {
    final SerializationStream stream = serializer.serializeStream(this);
    private int pairs;

    void add(Object key, Object value) {
      stream.writeKey(key, ANY);
      stream.writeValue(value, ANY);
      pairs++;
    }

    /** Makes a record of what the stream has written since the last one. */
    void moveTo(BatchSink sink, int partition) {
      sink.add(partition, buf, Platform.BYTE_ARRAY_OFFSET, count, pairs);
      count = 0;
      pairs = 0;
    }
  }
}
