package io.dovetail.spark.conf;

import org.apache.spark.SparkConf;

/** The engines that have a shuffle manager of their own in this jar. */
public enum NativeEngine {
  COMET(
      "Comet",
      "Comet 1.2.0 for this Spark and Scala",
      "org.apache.spark.CometPlugin|org.apache.comet.CometSparkSessionExtensions",
      "spark.comet.enabled",
      "spark.comet.shuffle.enabled",
      "spark.comet.exec.shuffle.enabled"),
  GLUTEN(
      "Gluten",
      "Gluten 1.7.0 for this Spark and Scala",
      "org.apache.gluten.GlutenPlugin",
      "spark.gluten.enabled",
      "spark.gluten.sql.columnar.shuffle");

  public final String label;

  /** What the manager is known to work with. */
  public final String tested;

  private final String classes;
  private final String[] switches;

  NativeEngine(String label, String tested, String classes, String... switches) {
    this.label = label;
    this.tested = tested;
    this.classes = classes;
    this.switches = switches;
  }

  /**
   * With any other manager, an engine turns itself or its shuffle off, and only logs that. {@code
   * served} is null for the plain manager.
   */
  public static void refuseAllBut(NativeEngine served, SparkConf conf) {
    for (NativeEngine engine : values()) {
      if (engine != served && engine.shuffles(conf)) {
        throw new IllegalArgumentException(
            String.format(
                "%s is on, and its shuffle cannot work with this shuffle manager. Set"
                    + " spark.shuffle.manager=io.dovetail.spark.Dovetail%1$sShuffleManager, or"
                    + " %s=false to shuffle rows.",
                engine.label, engine.switches[1]));
      }
    }
  }

  private boolean shuffles(SparkConf conf) {
    for (String name : switches) {
      if (!conf.getBoolean(name, true)) {
        return false;
      }
    }
    String named = conf.get("spark.plugins", "") + "," + conf.get("spark.sql.extensions", "");
    return named.matches("(?s)(.*,)?\\s*(" + classes + ")\\s*(,.*)?");
  }
}
