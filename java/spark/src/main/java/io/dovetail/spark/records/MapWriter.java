package io.dovetail.spark.records;

import io.dovetail.WriterOptions;
import io.dovetail.spark.compat.MapStatuses;
import io.dovetail.spark.sizes.PlannedSizes;
import io.dovetail.spark.task.DovetailHandle;
import io.dovetail.spark.task.SharedClient;
import io.dovetail.spark.task.TaskWriter;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import scala.Product2;
import scala.collection.Iterator;

/** Writes a map task's pairs as records. */
public final class MapWriter<K, V> extends TaskWriter<K, V> {
  public MapWriter(
      SharedClient client,
      ShuffleHandle handle,
      long mapId,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics) {
    super(client, handle, mapId, context, metrics);
  }

  @Override
  @SuppressWarnings("unchecked")
  public void write(Iterator<Product2<K, V>> pairs) {
    ShuffleDependency<Object, Object, Object> dependency = DovetailHandle.dependency(handle);
    RecordFormat format = RecordFormat.of(dependency);
    PlannedSizes sizes =
        new PlannedSizes(
            format.stockPrefixBytes(),
            dependency.partitioner().numPartitions(),
            context.partitionId());
    store(
        WriterOptions.DEFAULT
            .fixedWidth(format.fixedWidth())
            .contentHash(MapStatuses.wantsRowChecksum(dependency)),
        sink ->
            format.encode((Iterator<Product2<Object, Object>>) (Iterator<?>) pairs, sink, context),
        sizes::inspect,
        commit -> sizes.of(commit.sizes()));
  }
}
