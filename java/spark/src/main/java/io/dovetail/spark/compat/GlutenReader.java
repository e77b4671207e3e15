package io.dovetail.spark.compat;

import java.io.InputStream;
import java.util.function.Supplier;
import org.apache.gluten.vectorized.ColumnarBatchSerializerInstance;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ColumnarShuffleDependency;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.storage.BlockId;
import scala.Product2;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** Gives Gluten's own deserializer its blocks. */
public final class GlutenReader<K, C> implements ShuffleReader<K, C> {
  private final ShuffleDependency<?, ?, ?> dependency;
  private final Supplier<java.util.Iterator<Tuple2<BlockId, InputStream>>> blocks;
  private final TaskContext task;
  private final ShuffleReadMetricsReporter metrics;

  public GlutenReader(
      ShuffleDependency<?, ?, ?> dependency,
      Supplier<java.util.Iterator<Tuple2<BlockId, InputStream>>> blocks,
      TaskContext task,
      ShuffleReadMetricsReporter metrics) {
    this.dependency = dependency;
    this.blocks = blocks;
    this.task = task;
    this.metrics = metrics;
  }

  /** Gluten leaves some shuffles to Spark's rows. */
  public static boolean isColumnar(Object dependency) {
    return dependency instanceof ColumnarShuffleDependency;
  }

  @Override
  public Iterator<Product2<K, C>> read() {
    Iterator<Tuple2<Object, Object>> batches =
        ((ColumnarBatchSerializerInstance) dependency.serializer().newInstance())
            .deserializeStreams(asScala(blocks.get()))
            .asKeyValueIterator();
    return new AbstractIterator<Product2<K, C>>() {
      @Override
      public boolean hasNext() {
        Tasks.stopIfKilled(task);
        return batches.hasNext();
      }

      /** Gluten's own reader counts a batch as one record too. */
      @Override
      @SuppressWarnings("unchecked")
      public Product2<K, C> next() {
        metrics.incRecordsRead(1);
        return (Product2<K, C>) batches.next();
      }
    };
  }

  /** Scala's own converters differ between its versions. */
  private static <T> Iterator<T> asScala(java.util.Iterator<T> items) {
    return new AbstractIterator<T>() {
      @Override
      public boolean hasNext() {
        return items.hasNext();
      }

      @Override
      public T next() {
        return items.next();
      }
    };
  }
}
