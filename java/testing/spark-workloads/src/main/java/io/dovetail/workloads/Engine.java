package io.dovetail.workloads;

import io.dovetail.testing.Accelerator;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.SparkSession;

/** The shuffles that are compared. */
enum Engine {
  /** On local disk, and that of the run's accelerator if it has one. */
  STOCK(Accelerator.chosen(), Accelerator.chosen().ownManager),
  DOVETAIL(Accelerator.chosen(), Accelerator.chosen().dovetailManager),
  /** Spark's own, with no accelerator. */
  PLAIN(Accelerator.NONE, Accelerator.NONE.ownManager);

  static final String ROOT_SETTING = "spark.shuffle.dovetail.root";

  private final Accelerator accelerator;
  private final String manager;

  Engine(Accelerator accelerator, String manager) {
    this.accelerator = accelerator;
    this.manager = manager;
  }

  static String sparkVersion() {
    return org.apache.spark.package$.MODULE$.SPARK_VERSION();
  }

  /** Starts Spark with this shuffle on two cores, unless {@code conf} names others. */
  SparkSession start(SparkConf conf) {
    SparkConf complete =
        conf.clone()
            .setIfMissing("spark.master", "local[2]")
            .set("spark.app.name", "workloads")
            .set("spark.ui.enabled", "false")
            .setIfMissing("spark.shuffle.manager", manager);
    accelerator.settings().forEach(complete::setIfMissing);
    String expected = complete.get("spark.shuffle.manager");
    SparkSession spark = SparkSession.builder().config(complete).getOrCreate();
    String actual = SparkEnv.get().shuffleManager().getClass().getName();
    if (!actual.equals(expected)) {
      spark.stop();
      throw new IllegalStateException("asked for " + expected + ", but Spark runs " + actual);
    }
    return spark;
  }
}
