package org.apache.gluten.vectorized;

import java.io.InputStream;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.storage.BlockId;
import scala.Tuple2;
import scala.collection.Iterator;

public abstract class ColumnarBatchSerializerInstance extends SerializerInstance {
  public abstract DeserializationStream deserializeStreams(
      Iterator<Tuple2<BlockId, InputStream>> streams);
}
