package io.dovetail.spark.direct;

import io.dovetail.Batch;
import io.dovetail.spark.compat.SparkProcess;
import io.dovetail.spark.task.BatchSource;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import org.apache.spark.storage.BlockId;

/**
 * SQL rows as a block of Spark's own shuffle: each after its length, and then compressed and
 * encrypted as Spark would. Its failures are not IOExceptions, so none can pass for its end.
 */
final class StockRows extends InputStream {
  private final BatchSource source;
  private final ByteArrayOutputStream encoded = new ByteArrayOutputStream();
  private final OutputStream encoder;
  private ByteArrayInputStream ready = new ByteArrayInputStream(new byte[0]);
  private boolean ended;

  StockRows(BlockId block, BatchSource source) {
    this.source = source;
    encoder = SparkProcess.encoding(block, encoded);
  }

  @Override
  public int read() {
    return refilled().read();
  }

  @Override
  public int read(byte[] target, int offset, int length) {
    return length == 0 ? 0 : refilled().read(target, offset, length);
  }

  @Override
  public void close() {
    if (!ended) {
      ended = true;
      try {
        encoder.close();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private ByteArrayInputStream refilled() {
    while (ready.available() == 0 && !ended) {
      Batch batch = source.next();
      if (batch == null) {
        close();
      } else {
        encode(batch);
      }
      ready = new ByteArrayInputStream(encoded.toByteArray());
      encoded.reset();
    }
    return ready;
  }

  private void encode(Batch batch) {
    ByteBuffer rows = ByteBuffer.allocate(batch.bytes() + Integer.BYTES * batch.size());
    for (int index = 0, offset = batch.offset(); index < batch.size(); index++) {
      int length = batch.lengths()[index];
      rows.putInt(length).put(batch.data(), offset, length);
      offset += length;
    }
    try {
      encoder.write(rows.array());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
