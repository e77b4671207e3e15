package io.dovetail.spark;

import io.dovetail.spark.columnar.BlockStreams;
import io.dovetail.spark.columnar.BlockWriter;
import io.dovetail.spark.compat.GlutenReader;
import io.dovetail.spark.compat.Linker;
import io.dovetail.spark.conf.NativeEngine;
import io.dovetail.spark.task.DovetailHandle;
import io.dovetail.spark.task.ReadRequest;
import org.apache.gluten.shuffle.SupportsColumnarShuffle;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.ColumnarShuffleManager;

/** The value of {@code spark.shuffle.manager} with Gluten on Velox. */
public final class DovetailGlutenShuffleManager extends DovetailShuffleManager
    implements SupportsColumnarShuffle {
  private final ColumnarShuffleManager gluten;

  /** Called by Spark, in the driver and in each executor. */
  public DovetailGlutenShuffleManager(SparkConf conf, boolean isDriver) {
    super(conf, isDriver, NativeEngine.GLUTEN);
    if (isDriver) {
      Linker.checkEngine(getClass(), NativeEngine.GLUTEN.label, NativeEngine.GLUTEN.tested);
    }
    gluten = new ColumnarShuffleManager(conf);
  }

  @Override
  public <K, V> ShuffleWriter<K, V> getWriter(
      ShuffleHandle handle, long mapId, TaskContext context, ShuffleWriteMetricsReporter metrics) {
    ShuffleDependency<?, ?, ?> dependency = DovetailHandle.dependency(handle);
    if (!GlutenReader.isColumnar(dependency)) {
      return super.getWriter(handle, mapId, context, metrics);
    }
    ShuffleHandle own = gluten.registerShuffle(handle.shuffleId(), dependency);
    return new BlockWriter<>(
        client(),
        handle,
        mapId,
        context,
        metrics,
        (id, reporter) -> gluten.getWriter(own, id, context, reporter));
  }

  @Override
  public <K, C> ShuffleReader<K, C> getReader(
      ShuffleHandle handle,
      int startMapIndex,
      int endMapIndex,
      int startPartition,
      int endPartition,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    if (!GlutenReader.isColumnar(DovetailHandle.dependency(handle))) {
      return super.getReader(
          handle, startMapIndex, endMapIndex, startPartition, endPartition, context, metrics);
    }
    ReadRequest request =
        new ReadRequest(handle, startMapIndex, endMapIndex, startPartition, endPartition);
    return new GlutenReader<>(
        request.dependency,
        () -> new BlockStreams(client(), request, context, metrics),
        context,
        metrics);
  }

  @Override
  public boolean unregisterShuffle(int shuffleId) {
    gluten.unregisterShuffle(shuffleId);
    return super.unregisterShuffle(shuffleId);
  }

  @Override
  public void stop() {
    try {
      super.stop();
    } finally {
      gluten.stop();
    }
  }
}
