package io.dovetail.spark;

import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcEndpoint;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerInterface;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.StageInfo;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/** Takes the reports of {@link StageMeters} on the driver, for the UI and the event log. */
final class UsageEndpoint implements RpcEndpoint {
  /** A report is a stage, its attempt, and the growth of each of these. It gets no answer. */
  static final List<String> COUNTERS =
      Arrays.asList(
          "requests.get",
          "requests.put",
          "requests.list",
          "requests.delete",
          "requests.retried",
          "requests.throttled",
          "bytes.read",
          "bytes.written",
          "bytes.uncompressed",
          "bytes.compressed",
          "bytes.spilled",
          "packs.written",
          "cost.nanodollars");

  private static final Logger LOG = LoggerFactory.getLogger(UsageEndpoint.class);
  private static final String NAME = "dovetail-usage";

  private final RpcEnv rpcEnv = SparkEnv.get().rpcEnv();
  private final UsageLedger shown;

  /** Null unless there is an event log. */
  private volatile UsageLedger unlogged;

  private boolean isAttached;

  private UsageEndpoint(SparkConf conf) {
    shown = UsageLedger.forUi(conf);
  }

  static UsageEndpoint start(SparkConf conf) {
    UsageEndpoint endpoint = new UsageEndpoint(conf);
    endpoint.rpcEnv.setupEndpoint(NAME, endpoint);
    return endpoint;
  }

  static RpcEndpointRef find() {
    return DriverEndpoint.find(NAME);
  }

  static long[] amounts(Map<String, Long> counters) {
    long[] amounts = new long[COUNTERS.size()];
    Arrays.setAll(amounts, i -> counters.get(COUNTERS.get(i)));
    return amounts;
  }

  static void sendGrowth(RpcEndpointRef driver, int stage, int attempt, long[] from, long[] to) {
    if (!Arrays.equals(from, to)) {
      long[] report = new long[2 + to.length];
      Arrays.setAll(report, i -> i == 0 ? stage : i == 1 ? attempt : to[i - 2] - from[i - 2]);
      driver.send(report);
    }
  }

  /** A shuffle manager first meets the context in a shuffle. Later calls do nothing. */
  synchronized void attachTo(SparkContext context) {
    if (isAttached) {
      return;
    }
    isAttached = true;
    try {
      if (context.eventLogger().isDefined()) {
        unlogged = new UsageLedger(Integer.MAX_VALUE);
        context.listenerBus().addToEventLogQueue(new Scribe(context.eventLogger().get()));
      }
      if (context.ui().isDefined()) {
        UsagePage.attach(context.ui().get(), shown::rows);
      }
    } catch (RuntimeException | LinkageError e) {
      LOG.warn("Dovetail cannot show its requests in this Spark's UI", e);
    }
  }

  @Override
  public RpcEnv rpcEnv() {
    return rpcEnv;
  }

  @Override
  public PartialFunction<Object, BoxedUnit> receive() {
    return new AbstractPartialFunction<Object, BoxedUnit>() {
      @Override
      public boolean isDefinedAt(Object message) {
        return message instanceof long[];
      }

      @Override
      public BoxedUnit apply(Object message) {
        record((long[]) message);
        return BoxedUnit.UNIT;
      }
    };
  }

  private void record(long[] report) {
    StageUsage usage = new StageUsage((int) report[0], (int) report[1]);
    for (int i = 2; i < report.length; i++) {
      if (report[i] != 0) {
        usage.counters.put(COUNTERS.get(i - 2), report[i]);
      }
    }
    if (unlogged != null) {
      unlogged.add(usage);
    }
    shown.add(usage);
  }

  /**
   * Writes a stage's usage to the event log once it has ended. It runs on the log's own thread and
   * calls it directly, since the bus drops what is posted while Spark stops.
   */
  private final class Scribe extends SparkListener {
    private final SparkListenerInterface log;
    private final Set<Long> running = new HashSet<>();

    Scribe(SparkListenerInterface log) {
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
      return StageUsage.key(stage.stageId(), stage.attemptNumber());
    }

    private void writeEnded() {
      unlogged.take(key -> !running.contains(key)).forEach(log::onOtherEvent);
    }
  }
}
