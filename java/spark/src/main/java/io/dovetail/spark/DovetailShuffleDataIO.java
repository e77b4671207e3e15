package io.dovetail.spark;

import io.dovetail.spark.compat.MapOutputTable;
import io.dovetail.spark.compat.SparkProcess;
import io.dovetail.spark.conf.SparkSetup;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.ShuffleManager;
import org.apache.spark.shuffle.api.ShuffleDriverComponents;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleDriverComponents;

/**
 * Tells Spark's scheduler that map output outlives executors. {@link DovetailShuffleManager}
 * installs it; users need not.
 */
public final class DovetailShuffleDataIO extends LocalDiskShuffleDataIO {
  private final SparkConf conf;

  /** Called by Spark. */
  public DovetailShuffleDataIO(SparkConf conf) {
    super(conf);
    this.conf = conf;
  }

  @Override
  public ShuffleDriverComponents driver() {
    ShuffleManager manager = SparkProcess.shuffleManager();
    // Settings copied from an earlier context can name this class beside another manager.
    return manager instanceof Managed
        ? new ReliableStorage(((Managed) manager).plain())
        : super.driver();
  }

  private final class ReliableStorage extends LocalDiskShuffleDriverComponents {
    private final DovetailShuffleManager manager;

    ReliableStorage(DovetailShuffleManager manager) {
      this.manager = manager;
    }

    @Override
    public Map<String, String> initializeApplication() {
      SparkSetup.waitForNoHost(conf);
      manager.startDriver();
      return super.initializeApplication();
    }

    @Override
    public boolean supportsReliableStorage() {
      return true;
    }

    @Override
    public void removeShuffle(int shuffleId, boolean blocking) {
      // Spark would ask a shuffle service at each output's made-up address to delete it.
      if (SparkSetup.hasShuffleService(conf)) {
        new MapOutputTable().forget(shuffleId);
      }
      super.removeShuffle(shuffleId, blocking);
    }
  }
}
