package io.dovetail.spark;

import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.scheduler.SparkListenerEvent;

/**
 * Some of what one attempt of a stage asked of the store. A stage's events add up to its total.
 *
 * <p>Event logs hold this class's name and fields, so neither may change.
 */
public final class StageUsage implements SparkListenerEvent {
  /** The stage. */
  public int stageId;

  /** Its attempt. */
  public int attempt;

  /** Amounts by the name of their counter. One that is absent is 0. */
  public Map<String, Long> counters = new TreeMap<>();

  /** Called by Spark, when it reads an event log. */
  public StageUsage() {}
}
