package io.dovetail.spark.compat;

import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext$;
import org.apache.spark.deploy.SparkHadoopUtil;
import org.apache.spark.internal.config.package$;
import org.apache.spark.util.Utils;

/** What Spark works out from its settings and surroundings. */
public final class SparkDefaults {
  private SparkDefaults() {}

  public static String user() {
    return Utils.getCurrentUserName();
  }

  public static int localCores(String master) {
    return SparkContext$.MODULE$.numDriverCores(master);
  }

  public static Configuration hadoop(SparkConf conf) {
    return SparkHadoopUtil.get().newConfiguration(conf);
  }

  public static String redactionPattern() {
    return package$.MODULE$.SECRET_REDACTION_PATTERN().defaultValueString();
  }
}
