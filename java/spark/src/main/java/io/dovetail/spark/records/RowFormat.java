package io.dovetail.spark.records;

import io.dovetail.Batch;
import io.dovetail.spark.compat.SqlRows;
import io.dovetail.spark.task.BatchSink;
import io.dovetail.spark.task.BatchSource;
import java.util.NoSuchElementException;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;
import scala.Product2;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.collection.Iterator;

/** Spark SQL's fast path: a record is the bytes of an {@code UnsafeRow}, with no serializer. */
final class RowFormat implements RecordFormat {
  private final Partitioner partitioner;
  private final int fields;
  private final Serializer serializer;

  RowFormat(ShuffleDependency<?, ?, ?> dependency) {
    partitioner = dependency.partitioner();
    serializer = dependency.serializer();
    fields = SqlRows.fields(serializer);
  }

  @Override
  public int stockPrefixBytes() {
    return Integer.BYTES;
  }

  @Override
  public int fixedWidth() {
    return UnsafeRow.calculateBitSetWidthInBytes(fields) + Long.BYTES * fields;
  }

  @Override
  public void encode(
      Iterator<Product2<Object, Object>> pairs, BatchSink sink, TaskContext context) {
    long bytes = 0;
    while (pairs.hasNext()) {
      Product2<Object, Object> pair = pairs.next();
      UnsafeRow row = (UnsafeRow) pair._2();
      int length = row.getSizeInBytes();
      int partition = partitioner.getPartition(pair._1());
      sink.add(partition, row.getBaseObject(), row.getBaseOffset(), length, 1);
      bytes += length;
    }
    SqlRows.countBytes(serializer, bytes);
  }

  @Override
  public Iterator<Product2<Object, Object>> decode(BatchSource source) {
    return new Rows(source, fields);
  }

  /** Points one row at each record in turn. As in Spark's own reader, the key is always 0. */
  private static final class Rows extends AbstractIterator<Product2<Object, Object>> {
    private final BatchSource source;
    private final UnsafeRow row;
    private final Product2<Object, Object> pair;
    private byte[] data;
    private int[] lengths;
    private int count;
    private int index;
    private long offset;

    Rows(BatchSource source, int fields) {
      this.source = source;
      row = new UnsafeRow(fields);
      pair = new Tuple2<>(0, row);
    }

    @Override
    public boolean hasNext() {
      source.stopIfKilled();
      return index < count || refill();
    }

    @Override
    public Product2<Object, Object> next() {
      if (index == count && !refill()) {
        throw new NoSuchElementException("the shuffle has no more rows");
      }
      int length = lengths[index++];
      row.pointTo(data, offset, length);
      offset += length;
      source.countPair();
      return pair;
    }

    private boolean refill() {
      Batch batch = source.next();
      if (batch == null) {
        return false;
      }
      data = batch.data();
      lengths = batch.lengths();
      count = batch.size();
      index = 0;
      offset = (long) Platform.BYTE_ARRAY_OFFSET + batch.offset();
      return true;
    }
  }
}
