package io.dovetail.spark.records;

import io.dovetail.Commit;
import io.dovetail.Shuffle;
import io.dovetail.Writer;
import io.dovetail.WriterOptions;
import io.dovetail.spark.compat.MapStatuses;
import io.dovetail.spark.compat.TaskMemory;
import io.dovetail.spark.sizes.PlannedSizes;
import io.dovetail.spark.task.BatchSink;
import io.dovetail.spark.task.DovetailHandle;
import io.dovetail.spark.task.MapResult;
import io.dovetail.spark.task.SharedClient;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import scala.Option;
import scala.Product2;
import scala.collection.Iterator;

/** Writes one attempt of one map task as one object, or into its location. */
public final class MapWriter<K, V> extends ShuffleWriter<K, V> {
  private final SharedClient client;
  private final Shuffle shuffle;
  private final ShuffleDependency<Object, Object, Object> dependency;
  private final int inlineBytes;
  private final long mapId;
  private final TaskContext context;
  private final ShuffleWriteMetricsReporter metrics;

  /** Null until the output is committed. */
  private MapResult result;

  public MapWriter(
      SharedClient client,
      ShuffleHandle handle,
      long mapId,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics) {
    this.client = client;
    this.shuffle = DovetailHandle.shuffle(handle);
    this.dependency = DovetailHandle.dependency(handle);
    this.inlineBytes = DovetailHandle.inlineBytes(handle);
    this.mapId = mapId;
    this.context = context;
    this.metrics = metrics;
  }

  /** Commits or aborts before it returns, which leaves nothing for {@link #stop} to undo. */
  @Override
  @SuppressWarnings("unchecked")
  public void write(Iterator<Product2<K, V>> pairs) {
    RecordFormat format = RecordFormat.of(dependency);
    WriterOptions options =
        WriterOptions.DEFAULT
            .fixedWidth(format.fixedWidth())
            .contentHash(MapStatuses.wantsRowChecksum(dependency))
            .inline(inlineBytes)
            .uploadBehind(true);
    PlannedSizes sizes =
        new PlannedSizes(
            format.stockPrefixBytes(),
            dependency.partitioner().numPartitions(),
            context.partitionId());
    TaskMemory memory = new TaskMemory(context);
    Writer writer = client.writer(shuffle, context, options);
    Commit commit = null;
    try {
      BatchSink sink = new BatchSink(writer, sizes, memory, context, metrics);
      format.encode((Iterator<Product2<Object, Object>>) (Iterator<?>) pairs, sink, context);
      commit = sink.commit();
    } finally {
      if (commit == null) {
        client.abort(writer);
      }
      memory.release();
    }
    long start = System.nanoTime();
    String holder = client.endMap(writer, commit.location(), context);
    result = new MapResult(commit, holder, sizes.of(commit.sizes()), mapId, context, metrics);
    metrics.incWriteTime(System.nanoTime() - start);
  }

  @Override
  public Option<MapStatus> stop(boolean success) {
    return Option.apply(success && result != null ? result.status : null);
  }

  @Override
  public long[] getPartitionLengths() {
    return result == null ? null : result.partitionLengths;
  }
}
