package io.dovetail.spark.records;

import io.dovetail.spark.compat.Dependencies;
import io.dovetail.spark.task.BatchSink;
import io.dovetail.spark.task.BatchSource;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import scala.Product2;
import scala.collection.Iterator;

/** How a shuffle's pairs become records, and records become pairs again. */
interface RecordFormat {
  static RecordFormat of(ShuffleDependency<Object, Object, Object> dependency) {
    if (Dependencies.hasSqlRows(dependency) && !dependency.mapSideCombine()) {
      return new RowFormat(dependency);
    }
    return Dependencies.hasRelocatablePairs(dependency)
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
