package org.apache.spark.shuffle;

public abstract class ColumnarShuffleDependency {}
