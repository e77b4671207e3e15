package io.dovetail.workloads;

import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.SparkSession;

/** The two shuffles that are compared. */
enum Engine {
  STOCK("org.apache.spark.shuffle.sort.SortShuffleManager"),
  DOVETAIL("io.dovetail.spark.DovetailShuffleManager");

  static final String ROOT_SETTING = "spark.shuffle.dovetail.root";

  private final String manager;

  Engine(String manager) {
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
