package org.apache.spark.sql.comet.execution.shuffle;

public abstract class CometColumnarShuffle$ implements ShuffleType {
  public static CometColumnarShuffle$ MODULE$;
}
