package io.dovetail.trino;

import io.trino.spi.metrics.Metric;
import io.trino.spi.metrics.Metrics;
import java.lang.reflect.Constructor;
import java.util.HashMap;
import java.util.Map;
import java.util.logging.Level;
import java.util.logging.Logger;

/** Reports totals as Trino's metrics. */
final class Counts {
  /**
   * A metric crosses the wire under its class's name, and the coordinator looks that up among the
   * engine's classes, not a plugin's. So the engine's own counter is used.
   */
  private static final Constructor<?> LONG_COUNT = findLongCount();

  private Counts() {}

  static Metrics of(Map<String, Long> totals) {
    Map<String, Metric<?>> metrics = new HashMap<>();
    if (LONG_COUNT != null) {
      totals.forEach((name, total) -> metrics.put("dovetail." + name, count(total)));
    }
    return new Metrics(metrics);
  }

  private static Metric<?> count(long total) {
    try {
      return (Metric<?>) LONG_COUNT.newInstance(total);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  private static Constructor<?> findLongCount() {
    try {
      ClassLoader engine = Metrics.class.getClassLoader();
      return engine.loadClass("io.trino.plugin.base.metrics.LongCount").getConstructor(long.class);
    } catch (ReflectiveOperationException e) {
      Logger.getLogger(Counts.class.getName())
          .log(Level.WARNING, "Dovetail cannot report metrics to this version of Trino", e);
      return null;
    }
  }
}
