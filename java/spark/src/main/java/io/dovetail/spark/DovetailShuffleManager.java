package io.dovetail.spark;

import io.dovetail.spark.compat.Linker;
import io.dovetail.spark.compat.OutputAddress;
import io.dovetail.spark.compat.SparkVersion;
import io.dovetail.spark.conf.NativeEngine;
import io.dovetail.spark.conf.SparkSetup;
import io.dovetail.spark.direct.DirectFetches;
import io.dovetail.spark.driver.Driver;
import io.dovetail.spark.records.MapWriter;
import io.dovetail.spark.records.ReduceReader;
import io.dovetail.spark.task.ReadRequest;
import io.dovetail.spark.task.SharedClient;
import java.util.function.Consumer;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;
import org.apache.spark.shuffle.sort.SortShuffleManager;

/**
 * The value of {@code spark.shuffle.manager}: keeps shuffle data under {@code
 * spark.shuffle.dovetail.root}.
 *
 * <p>It extends Spark's own manager because Spark SQL copies every row for any other, and because
 * that class implements whichever interface the running Spark asks for.
 */
public class DovetailShuffleManager extends SortShuffleManager
    implements Consumer<ShuffleHandle>, Managed {
  private final SparkConf conf;
  private final NativeEngine engine;
  private final SharedClient client;
  private final DirectFetches directFetches;

  /** Null on executors, and until Spark has started. */
  private volatile Driver driver;

  /** Called by Spark, in the driver and in each executor. */
  public DovetailShuffleManager(SparkConf conf, boolean isDriver) {
    this(conf, isDriver, null);
  }

  /** {@code engine} is null unless this is a part of that engine's manager. */
  DovetailShuffleManager(SparkConf conf, boolean isDriver, NativeEngine engine) {
    super(conf);
    SparkVersion.requireSupported(SparkVersion.running());
    if (isDriver) {
      Linker.check(DovetailShuffleManager.class, DovetailShuffleDataIO.class);
      SparkSetup.adjust(conf);
    }
    this.conf = conf;
    this.engine = engine;
    this.client = new SharedClient(conf);
    this.directFetches = new DirectFetches(client);
  }

  /** Runs while the SparkContext starts, so what this throws reaches the user as it is. */
  void startDriver() {
    NativeEngine.refuseAllBut(engine, conf);
    SparkSetup.refuseConflicts(conf);
    driver = new Driver(conf, client.get());
  }

  /** Not for users. */
  @Override
  public final DovetailShuffleManager plain() {
    return this;
  }

  SharedClient client() {
    return client;
  }

  @Override
  public <K, V, C> ShuffleHandle registerShuffle(
      int shuffleId, ShuffleDependency<K, V, C> dependency) {
    return driver.register(shuffleId, dependency);
  }

  @Override
  public <K, V> ShuffleWriter<K, V> getWriter(
      ShuffleHandle handle, long mapId, TaskContext context, ShuffleWriteMetricsReporter metrics) {
    return new MapWriter<>(client, handle, mapId, context, metrics);
  }

  @Override
  public <K, C> ShuffleReader<K, C> getReader(
      ShuffleHandle handle,
      int startMapIndex,
      int endMapIndex,
      int startPartition,
      int endPartition,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    ReadRequest request =
        new ReadRequest(handle, startMapIndex, endMapIndex, startPartition, endPartition);
    return new ReduceReader<>(client, request, context, metrics);
  }

  /** Not for users: a handle calls this when a task unpacks it. */
  @Override
  public void accept(ShuffleHandle handle) {
    directFetches.expect(handle);
  }

  @Override
  public boolean unregisterShuffle(int shuffleId) {
    directFetches.forget(shuffleId);
    client.forget(shuffleId);
    OutputAddress.forget(shuffleId);
    if (driver != null) {
      driver.delete(shuffleId);
    }
    return true;
  }

  @Override
  public void stop() {
    // An interrupt that is still pending would cancel the clean-up.
    boolean interrupted = Thread.interrupted();
    try {
      client.abortWriters();
      if (driver != null) {
        driver.stop();
      }
    } finally {
      client.close();
      super.stop();
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }
}
