package io.dovetail.spark.compat;

import com.codahale.metrics.Gauge;
import com.codahale.metrics.MetricRegistry;
import io.dovetail.Client;
import io.dovetail.DovetailException;
import java.util.Map;
import org.apache.spark.SparkEnv;
import org.apache.spark.metrics.source.Source;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives a client's counters to Spark's metrics system. */
public final class CounterSource implements Source {
  private static final Logger LOG = LoggerFactory.getLogger(CounterSource.class);

  private final MetricRegistry registry = new MetricRegistry();
  private final Client client;
  private Map<String, Long> latest;

  public CounterSource(Client client) {
    this.client = client;
    latest = client.counters();
    for (String name : latest.keySet()) {
      registry.register(name, (Gauge<Long>) () -> refresh().get(name));
    }
  }

  /** This runs the sinks' own code, which must not fail a task. */
  public void register() {
    try {
      SparkEnv.get().metricsSystem().registerSource(this);
    } catch (RuntimeException | LinkageError e) {
      LOG.warn("Dovetail's counters may be missing from Spark's metrics", e);
    }
  }

  /** Call it just before closing the client too: sinks report once more after that. */
  public synchronized Map<String, Long> refresh() {
    try {
      latest = client.counters();
    } catch (DovetailException.InvalidArgument closed) {
      // The last figures stand.
    }
    return latest;
  }

  @Override
  public String sourceName() {
    return "dovetail";
  }

  @Override
  public MetricRegistry metricRegistry() {
    return registry;
  }
}
