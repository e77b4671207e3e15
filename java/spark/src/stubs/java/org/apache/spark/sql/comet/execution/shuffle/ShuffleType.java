package org.apache.spark.sql.comet.execution.shuffle;

public interface ShuffleType {}
