package io.dovetail.spark.compat;

import java.io.File;
import java.io.OutputStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.ShuffleManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import scala.Option;

/** The services of the driver or executor that this code runs in. */
public final class SparkProcess {
  private SparkProcess() {}

  public static boolean isDriver() {
    return SparkEnv.get().executorId().equals("driver");
  }

  public static String executorId() {
    return SparkEnv.get().executorId();
  }

  /** Where its block transfer listens, as a host, a colon and a port. */
  public static String address() {
    BlockManagerId id = SparkEnv.get().blockManager().blockManagerId();
    return id.host() + ":" + id.port();
  }

  /** Null outside Spark, and until Spark has made it. */
  public static ShuffleManager shuffleManager() {
    SparkEnv env = SparkEnv.get();
    return env == null ? null : env.shuffleManager();
  }

  public static File[] localDirs() {
    return SparkEnv.get().blockManager().diskBlockManager().localDirs();
  }

  public static Option<byte[]> encryptionKey() {
    return SparkEnv.get().securityManager().getIOEncryptionKey();
  }

  public static boolean compressesShuffles() {
    return SparkEnv.get().conf().getBoolean("spark.shuffle.compress", true);
  }

  /** Compresses as Spark's own shuffle would. */
  public static OutputStream compressing(BlockId block, OutputStream target) {
    return SparkEnv.get().serializerManager().wrapForCompression(block, target);
  }

  /** Compresses and encrypts as Spark's own shuffle would. */
  public static OutputStream encoding(BlockId block, OutputStream target) {
    return SparkEnv.get().serializerManager().wrapStream(block, target);
  }
}
