package org.apache.spark.sql.comet.execution.shuffle;

import org.apache.spark.sql.execution.metric.SQLMetric;

public abstract class CometShuffleDependency {
  public abstract ShuffleType shuffleType();

  public abstract SQLMetric decodeTime();
}
