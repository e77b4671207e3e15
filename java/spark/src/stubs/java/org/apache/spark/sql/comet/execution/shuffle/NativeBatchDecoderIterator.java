package org.apache.spark.sql.comet.execution.shuffle;

import java.io.InputStream;
import org.apache.comet.Native;
import org.apache.comet.vector.NativeUtil;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.Option;

public class NativeBatchDecoderIterator {
  public NativeBatchDecoderIterator(
      InputStream frames,
      SQLMetric decodeTime,
      Native library,
      NativeUtil arrays,
      boolean isTraced,
      Option<byte[]> expectedSchema,
      int bufferBytes) {}

  public native boolean hasNext();

  public native ColumnarBatch next();

  public native void close();
}
