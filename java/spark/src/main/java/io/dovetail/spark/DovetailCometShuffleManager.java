package io.dovetail.spark;

import io.dovetail.spark.columnar.BlockStreams;
import io.dovetail.spark.columnar.BlockWriter;
import io.dovetail.spark.compat.CometReader;
import io.dovetail.spark.compat.Linker;
import io.dovetail.spark.conf.NativeEngine;
import io.dovetail.spark.task.DovetailHandle;
import io.dovetail.spark.task.ReadRequest;
import java.util.function.Consumer;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager;

/**
 * The value of {@code spark.shuffle.manager} with Comet. It extends Comet's own manager, since
 * Comet turns itself off beside any other.
 */
public final class DovetailCometShuffleManager extends CometShuffleManager
    implements Consumer<ShuffleHandle>, Managed {
  private final DovetailShuffleManager plain;

  /** Called by Spark, in the driver and in each executor. */
  public DovetailCometShuffleManager(SparkConf conf, boolean isDriver) {
    super(conf);
    plain = new DovetailShuffleManager(conf, isDriver, NativeEngine.COMET);
    if (isDriver) {
      Linker.checkEngine(getClass(), NativeEngine.COMET.label, NativeEngine.COMET.tested);
    }
  }

  /** Not for users. */
  @Override
  public DovetailShuffleManager plain() {
    return plain;
  }

  /** Not for users: a handle calls this when a task unpacks it. */
  @Override
  public void accept(ShuffleHandle handle) {
    plain.accept(handle);
  }

  @Override
  public <K, V, C> ShuffleHandle registerShuffle(
      int shuffleId, ShuffleDependency<K, V, C> dependency) {
    return plain.registerShuffle(shuffleId, dependency);
  }

  @Override
  public <K, V> ShuffleWriter<K, V> getWriter(
      ShuffleHandle handle, long mapId, TaskContext context, ShuffleWriteMetricsReporter metrics) {
    ShuffleDependency<?, ?, ?> dependency = DovetailHandle.dependency(handle);
    if (!CometReader.isColumnar(dependency)) {
      return plain.getWriter(handle, mapId, context, metrics);
    }
    ShuffleHandle own = super.registerShuffle(handle.shuffleId(), dependency);
    return new BlockWriter<>(
        plain.client(),
        handle,
        mapId,
        context,
        metrics,
        (id, reporter) -> super.getWriter(own, id, context, reporter));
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
    if (!CometReader.isColumnar(DovetailHandle.dependency(handle))) {
      return plain.getReader(
          handle, startMapIndex, endMapIndex, startPartition, endPartition, context, metrics);
    }
    ReadRequest request =
        new ReadRequest(handle, startMapIndex, endMapIndex, startPartition, endPartition);
    return new CometReader<>(
        request.dependency,
        () -> new BlockStreams(plain.client(), request, context, metrics),
        context,
        metrics);
  }

  @Override
  public boolean unregisterShuffle(int shuffleId) {
    super.unregisterShuffle(shuffleId);
    return plain.unregisterShuffle(shuffleId);
  }

  @Override
  public void stop() {
    try {
      plain.stop();
    } finally {
      super.stop();
    }
  }
}
