package io.dovetail.spark;

import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.Serializer;
import scala.Product2;
import scala.collection.Iterator;

/** How a shuffle's pairs become records, and records become pairs again. */
interface RecordFormat {
  /** By name, so that a job without Spark SQL never loads its classes. */
  String ROW_SERIALIZER = "org.apache.spark.sql.execution.UnsafeRowSerializer";

  static RecordFormat of(ShuffleDependency<Object, Object, Object> dependency) {
    Serializer serializer = dependency.serializer();
    if (serializer.getClass().getName().equals(ROW_SERIALIZER) && !dependency.mapSideCombine()) {
      return new RowFormat(dependency);
    }
    return serializer.supportsRelocationOfSerializedObjects()
        ? new PairFormat(dependency)
        : new ChunkFormat(dependency);
  }

  /** How many bytes at the start of each record share one layout. */
  default int fixedWidth() {
    return 0;
  }

  /** The bytes of length that Spark's own shuffle puts in front of each record. */
  default int stockPrefixBytes() {
    return 0;
  }

  /** Takes each pair before asking for the next, since Spark reuses them. */
  void encode(Iterator<Product2<Object, Object>> pairs, BatchSink sink, TaskContext context);

  Iterator<Product2<Object, Object>> decode(BatchSource source);
}
