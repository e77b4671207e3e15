package io.dovetail.spark.compat;

import java.lang.reflect.Field;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.sql.execution.metric.SQLMetric;

/** What Spark SQL's serializer knows of a shuffle's rows, in its private fields. */
public final class SqlRows {
  private static final Field NUM_FIELDS = Reflection.field(UnsafeRowSerializer.class, "numFields");
  private static final Field DATA_SIZE = Reflection.field(UnsafeRowSerializer.class, "dataSize");

  private SqlRows() {}

  public static int fields(Serializer serializer) {
    return Reflection.call(() -> NUM_FIELDS.getInt(serializer));
  }

  /** Adaptive execution picks joins by this, and only the bypassed serializer would count it. */
  public static void countBytes(Serializer serializer, long bytes) {
    SQLMetric dataSize = (SQLMetric) Reflection.call(() -> DATA_SIZE.get(serializer));
    if (dataSize != null) {
      dataSize.add(bytes);
    }
  }
}
