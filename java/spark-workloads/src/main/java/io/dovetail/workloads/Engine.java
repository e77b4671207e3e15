package io.dovetail.workloads;

import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.SparkSession;

/** The two shuffles that are compared. */
enum Engine {
  STOCK("stock Spark", "org.apache.spark.shuffle.sort.SortShuffleManager"),
  DOVETAIL("Dovetail", "io.dovetail.spark.DovetailShuffleManager");

  static final String ROOT_SETTING = "spark.shuffle.dovetail.root";

  private final String label;
  private final String manager;

  Engine(String label, String manager) {
    this.label = label;
    this.manager = manager;
  }

  static String sparkVersion() {
    return org.apache.spark.package$.MODULE$.SPARK_VERSION();
  }

  String label() {
    return label;
  }

  /** Starts Spark with this shuffle, on two cores unless {@code conf} names a master. */
  SparkSession start(SparkConf conf) {
    SparkConf complete =
        conf.clone()
            .setIfMissing("spark.master", "local[2]")
            .set("spark.app.name", "workloads")
            .set("spark.ui.enabled", "false")
            .set("spark.shuffle.manager", manager);
    SparkSession spark = SparkSession.builder().config(complete).getOrCreate();
    String actual = SparkEnv.get().shuffleManager().getClass().getName();
    if (!actual.equals(manager)) {
      spark.stop();
      throw new IllegalStateException("asked for " + manager + ", but Spark runs " + actual);
    }
    return spark;
  }
}
