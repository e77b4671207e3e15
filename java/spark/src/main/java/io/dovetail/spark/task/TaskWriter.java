package io.dovetail.spark.task;

import io.dovetail.Batch;
import io.dovetail.Commit;
import io.dovetail.Writer;
import io.dovetail.WriterOptions;
import io.dovetail.spark.compat.TaskMemory;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import scala.Option;

/** Writes one attempt of one map task as one object, or into its location. */
public abstract class TaskWriter<K, V> extends ShuffleWriter<K, V> {
  protected final ShuffleHandle handle;
  protected final TaskContext context;
  protected final ShuffleWriteMetricsReporter metrics;
  private final SharedClient client;
  private final long mapId;

  /** Null until the output is committed. */
  private MapResult result;

  protected TaskWriter(
      SharedClient client,
      ShuffleHandle handle,
      long mapId,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics) {
    this.client = client;
    this.handle = handle;
    this.mapId = mapId;
    this.context = context;
    this.metrics = metrics;
  }

  /**
   * Commits or aborts before it returns, which leaves nothing for {@link #stop} to undo. {@code
   * inspector} sees every record once, and {@code plannedSizes} gives what Spark is to plan with.
   */
  protected final void store(
      WriterOptions options,
      Consumer<BatchSink> records,
      Consumer<Batch> inspector,
      Function<Commit, long[]> plannedSizes) {
    TaskMemory memory = new TaskMemory(context);
    WriterOptions complete = options.inline(DovetailHandle.inlineBytes(handle)).uploadBehind(true);
    Writer writer = client.writer(DovetailHandle.shuffle(handle), context, complete);
    Commit commit = null;
    try {
      BatchSink sink = new BatchSink(writer, inspector, memory, context, metrics);
      records.accept(sink);
      commit = sink.commit();
    } finally {
      if (commit == null) {
        client.abort(writer);
      }
      memory.release();
    }
    long start = System.nanoTime();
    String holder = client.endMap(writer, commit.location(), context);
    result = new MapResult(commit, holder, plannedSizes.apply(commit), mapId, context, metrics);
    metrics.incWriteTime(System.nanoTime() - start);
  }

  @Override
  public final Option<MapStatus> stop(boolean success) {
    return Option.apply(success && result != null ? result.status : null);
  }

  @Override
  public final long[] getPartitionLengths() {
    return result == null ? null : result.partitionLengths;
  }
}
