package io.dovetail.spark.sizes;

import io.dovetail.spark.compat.SparkProcess;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Locale;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockId;

/** What Spark's own shuffle does to a block's bytes, under this application's settings. */
final class StockCodec {
  private static final BlockId ANY_BLOCK = new ShuffleBlockId(0, 0, 0);
  private static final int CIPHER_HEADER_BYTES = 16;
  private static final int LZF_CHUNK_BYTES = 0xffff;

  private final SparkConf conf = SparkEnv.get().conf();

  /** The codec starts afresh after so many bytes. */
  long chunkBytes() {
    String codec = conf.get("spark.io.compression.codec", "lz4").toLowerCase(Locale.ROOT);
    for (String name : new String[] {"lz4", "snappy"}) {
      if (codec.contains(name)) {
        return conf.getSizeAsBytes("spark.io.compression." + name + ".blockSize", "32k");
      }
    }
    return codec.contains("lzf") ? LZF_CHUNK_BYTES : Long.MAX_VALUE;
  }

  /** What encryption adds to each block. */
  int cipherBytes() {
    return SparkProcess.encryptionKey().isDefined() ? CIPHER_HEADER_BYTES : 0;
  }

  int compressedLength(byte[] bytes, int length) {
    ByteArrayOutputStream compressed = new ByteArrayOutputStream();
    try (OutputStream stream = SparkProcess.compressing(ANY_BLOCK, compressed)) {
      stream.write(bytes, 0, length);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return compressed.size();
  }
}
