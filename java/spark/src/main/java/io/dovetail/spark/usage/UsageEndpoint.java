package io.dovetail.spark.usage;

import io.dovetail.spark.StageUsage;
import io.dovetail.spark.compat.DriverEndpoint;
import io.dovetail.spark.compat.DriverLink;
import io.dovetail.spark.compat.EventLog;
import io.dovetail.spark.compat.UiTab;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.StageInfo;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes the reports of {@link StageMeters} on the driver, for the UI and the event log. */
public final class UsageEndpoint {
  /** A report is a stage, its attempt, and the growth of each of these. It gets no answer. */
  static final List<String> COUNTERS =
      Arrays.asList(
          "requests.get",
          "requests.put",
          "requests.list",
          "requests.delete",
          "requests.retried",
          "requests.throttled",
          "bytes.inline",
          "bytes.copies",
          "bytes.peers",
          "bytes.read",
          "bytes.written",
          "bytes.uncompressed",
          "bytes.compressed",
          "bytes.spilled",
          "packs.written",
          "waits.nanos",
          "cost.nanodollars");

  private static final Logger LOG = LoggerFactory.getLogger(UsageEndpoint.class);
  private static final String NAME = "dovetail-usage";

  private final UsageLedger shown;

  /** Null unless there is an event log. */
  private volatile UsageLedger unlogged;

  private boolean isAttached;

  private UsageEndpoint(SparkConf conf) {
    shown = UsageLedger.forUi(conf);
  }

  public static UsageEndpoint start(SparkConf conf) {
    UsageEndpoint endpoint = new UsageEndpoint(conf);
    DriverEndpoint.answeringAtOnce(NAME, endpoint::record);
    return endpoint;
  }

  static DriverLink link() {
    return new DriverLink(NAME);
  }

  static long[] amounts(Map<String, Long> counters) {
    long[] amounts = new long[COUNTERS.size()];
    Arrays.setAll(amounts, i -> counters.get(COUNTERS.get(i)));
    return amounts;
  }

  static void sendGrowth(DriverLink driver, int stage, int attempt, long[] from, long[] to) {
    if (!Arrays.equals(from, to)) {
      long[] growth = new long[to.length];
      Arrays.setAll(growth, i -> to[i] - from[i]);
      driver.send(stage, attempt, growth);
    }
  }

  /** A shuffle manager first meets the context in a shuffle. Later calls do nothing. */
  public synchronized void attachTo(SparkContext context) {
    if (isAttached) {
      return;
    }
    isAttached = true;
    try {
      EventLog.attach(
          context,
          log -> {
            unlogged = new UsageLedger(Integer.MAX_VALUE);
            return new Scribe(log);
          });
      UiTab.uiOf(context).ifPresent(ui -> UsageTable.attach(ui, shown::rows));
    } catch (RuntimeException | LinkageError e) {
      LOG.warn("Dovetail cannot show its requests in this Spark's UI", e);
    }
  }

  private Object record(Object[] report) {
    StageUsage usage = Usages.empty((Integer) report[0], (Integer) report[1]);
    long[] growth = (long[]) report[2];
    for (int i = 0; i < growth.length; i++) {
      if (growth[i] != 0) {
        usage.counters.put(COUNTERS.get(i), growth[i]);
      }
    }
    if (unlogged != null) {
      unlogged.add(usage);
    }
    shown.add(usage);
    return true;
  }

  /** Writes a stage's usage to the event log once it has ended. */
  private final class Scribe extends SparkListener {
    private final Consumer<SparkListenerEvent> log;
    private final Set<Long> running = new HashSet<>();

    Scribe(Consumer<SparkListenerEvent> log) {
      this.log = log;
    }

    @Override
    public void onStageSubmitted(SparkListenerStageSubmitted event) {
      running.add(key(event.stageInfo()));
    }

    @Override
    public void onStageCompleted(SparkListenerStageCompleted event) {
      running.remove(key(event.stageInfo()));
      writeEnded();
    }

    @Override
    public void onJobEnd(SparkListenerJobEnd event) {
      writeEnded();
    }

    @Override
    public void onApplicationEnd(SparkListenerApplicationEnd event) {
      running.clear();
      writeEnded();
    }

    private long key(StageInfo stage) {
      return Usages.key(stage.stageId(), stage.attemptNumber());
    }

    private void writeEnded() {
      unlogged.take(key -> !running.contains(key)).forEach(log);
    }
  }
}
