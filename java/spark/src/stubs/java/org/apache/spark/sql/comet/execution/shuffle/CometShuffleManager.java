package org.apache.spark.sql.comet.execution.shuffle;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.IndexShuffleBlockResolver;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleManager;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;

public class CometShuffleManager implements ShuffleManager {
  public CometShuffleManager(SparkConf conf) {}

  @Override
  public native <K, V, C> ShuffleHandle registerShuffle(
      int id, ShuffleDependency<K, V, C> dependency);

  @Override
  public native <K, V> ShuffleWriter<K, V> getWriter(
      ShuffleHandle handle, long mapId, TaskContext task, ShuffleWriteMetricsReporter metrics);

  @Override
  public native <K, C> ShuffleReader<K, C> getReader(
      ShuffleHandle handle,
      int startMap,
      int endMap,
      int start,
      int end,
      TaskContext task,
      ShuffleReadMetricsReporter metrics);

  @Override
  public native boolean unregisterShuffle(int id);

  @Override
  public native IndexShuffleBlockResolver shuffleBlockResolver();

  @Override
  public native void stop();
}
