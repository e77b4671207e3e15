package io.dovetail.spark.records;

import io.dovetail.spark.compat.Sorter;
import io.dovetail.spark.task.BatchSource;
import io.dovetail.spark.task.ReadRequest;
import io.dovetail.spark.task.SharedClient;
import org.apache.spark.Aggregator;
import org.apache.spark.InterruptibleIterator;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import scala.Product2;
import scala.collection.Iterator;

/** Reads a task's pairs, then combines and sorts them if the shuffle asks for it. */
public final class ReduceReader<K, C> implements ShuffleReader<K, C> {
  private final SharedClient client;
  private final ReadRequest request;
  private final TaskContext context;
  private final ShuffleReadMetricsReporter metrics;

  public ReduceReader(
      SharedClient client,
      ReadRequest request,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    this.client = client;
    this.request = request;
    this.context = context;
    this.metrics = metrics;
  }

  @Override
  public Iterator<Product2<K, C>> read() {
    ShuffleDependency<Object, Object, Object> dependency = request.dependency;
    BatchSource source = new BatchSource(client, request, context, metrics);
    Iterator<Product2<Object, Object>> stored = RecordFormat.of(dependency).decode(source);
    Iterator<Product2<Object, Object>> pairs = stored;
    if (dependency.aggregator().isDefined()) {
      Aggregator<Object, Object, Object> aggregator = dependency.aggregator().get();
      pairs =
          cast(
              dependency.mapSideCombine()
                  ? aggregator.combineCombinersByKey(pairs, context)
                  : aggregator.combineValuesByKey(pairs, context));
    }
    if (dependency.keyOrdering().isDefined()) {
      pairs = Sorter.sort(dependency, pairs, context);
    }
    // The source looks for a kill by itself, which saves a layer on each row.
    return cast(pairs == stored ? pairs : new InterruptibleIterator<>(context, pairs));
  }

  @SuppressWarnings("unchecked")
  private static <T> Iterator<T> cast(Iterator<?> pairs) {
    return (Iterator<T>) pairs;
  }
}
