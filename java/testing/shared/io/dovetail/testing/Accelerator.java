package io.dovetail.testing;

import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;

/** A native engine under Spark SQL. The system property dovetail.accelerator names one. */
public enum Accelerator {
  NONE("", "org.apache.spark.shuffle.sort.SortShuffleManager", "", "(?!)"),
  COMET(
      "Comet",
      "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
      "org.apache.spark.CometPlugin",
      "Comet(Columnar)?Exchange "),
  GLUTEN(
      "Gluten",
      "org.apache.spark.shuffle.sort.ColumnarShuffleManager",
      "org.apache.gluten.GlutenPlugin",
      "ColumnarExchange ");

  public final String label;
  public final String dovetailManager;
  public final String ownManager;
  private final String plugin;
  private final Pattern exchange;

  Accelerator(String label, String ownManager, String plugin, String exchange) {
    this.label = label;
    dovetailManager = "io.dovetail.spark.Dovetail" + label + "ShuffleManager";
    this.ownManager = ownManager;
    this.plugin = plugin;
    this.exchange = Pattern.compile(exchange);
  }

  public static Accelerator chosen() {
    return valueOf(System.getProperty("dovetail.accelerator", "none").toUpperCase(Locale.ROOT));
  }

  /** What turns it on, but for the shuffle manager. */
  public Map<String, String> settings() {
    return this == NONE
        ? Map.of()
        : Map.of(
            "spark.plugins", plugin,
            "spark.memory.offHeap.enabled", "true",
            "spark.memory.offHeap.size", "3g");
  }

  /** Counts its shuffles in the text of a plan. */
  public long nativeExchanges(String plan) {
    return exchange.matcher(plan).results().count();
  }
}
