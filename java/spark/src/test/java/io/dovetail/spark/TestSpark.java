package io.dovetail.spark;

import io.dovetail.spark.compat.SparkVersion;
import io.dovetail.spark.conf.ClientSettings;
import io.dovetail.testing.Await;
import io.dovetail.testing.FileTree;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.ToLongFunction;
import org.apache.commons.io.FileUtils;
import org.apache.spark.FetchFailed;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.Success$;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** A real Spark on Dovetail, with a root of its own, that remembers how its tasks ended. */
final class TestSpark implements AutoCloseable {
  final Path folder;
  final Path root;
  final JavaSparkContext context;
  private final ConcurrentLinkedQueue<SparkListenerTaskEnd> ends = new ConcurrentLinkedQueue<>();
  private final ConcurrentLinkedQueue<String> removed = new ConcurrentLinkedQueue<>();
  private SparkSession session;

  /** Settings are "name=value". A leading dot stands for Dovetail's prefix. */
  static TestSpark local(String... settings) {
    return new TestSpark("local[2]", settings);
  }

  /** Executors are child processes with a 1 GiB heap. */
  static TestSpark cluster(int executors, int cores, String... settings) {
    return new TestSpark("local-cluster[" + executors + "," + cores + ",1024]", settings);
  }

  /** For executors of another size. */
  static TestSpark clusterOf(String master, String... settings) {
    return new TestSpark(master, settings);
  }

  private TestSpark(String master, String... settings) {
    folder = io(() -> Files.createTempDirectory("spark"));
    root = io(() -> Files.createDirectory(folder.resolve("root")));
    SparkConf conf =
        new SparkConf()
            .setMaster(master)
            .setAppName("test")
            .set("spark.shuffle.manager", DovetailShuffleManager.class.getName())
            .set(ClientSettings.PREFIX + "root", root.toString())
            // Most tests look at objects or count requests. The others unset these two.
            .set(ClientSettings.PREFIX + "inline.size", "0")
            .set(ClientSettings.PREFIX + "cache.size", "0")
            .set("spark.local.dir", folder.resolve("local").toString())
            .set("spark.sql.warehouse.dir", folder.resolve("warehouse").toString())
            .set("spark.sql.shuffle.partitions", "8")
            .set("spark.ui.enabled", "false")
            .set("spark.unsafe.exceptionOnMemoryLeak", "true");
    if (master.startsWith("local-cluster")) {
      installOnExecutors(conf);
    }
    for (String setting : settings) {
      String[] parts = setting.split("=", 2);
      String name = parts[0].replaceFirst("^[.]", ClientSettings.PREFIX);
      if (parts.length == 1) {
        conf.remove(name);
      } else {
        conf.set(name, parts[1].replace("$FOLDER", folder.toString()));
      }
    }
    try {
      context = new JavaSparkContext(new SparkContext(conf));
    } catch (Exception refused) {
      FileUtils.deleteQuietly(folder.toFile());
      throw refused;
    }
    context
        .sc()
        .addSparkListener(
            new SparkListener() {
              @Override
              public void onTaskEnd(SparkListenerTaskEnd end) {
                ends.add(end);
              }

              @Override
              public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
                removed.add(event.executorId());
              }
            });
  }

  /** As the manual says: by class path on Spark 3.5, and by spark.jars from 4.0 on. */
  private static void installOnExecutors(SparkConf conf) {
    String jar = origin(DovetailShuffleManager.class);
    String tests = origin(TestSpark.class);
    if (SparkVersion.running().startsWith("3.")) {
      conf.set("spark.executor.extraClassPath", jar + File.pathSeparator + tests);
    } else {
      conf.set("spark.executor.extraClassPath", tests).set("spark.jars", jar);
    }
    conf.set("spark.executor.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
  }

  static String origin(Class<?> type) {
    return Path.of(io(() -> type.getProtectionDomain().getCodeSource().getLocation().toURI()))
        .toString();
  }

  SparkSession sql() {
    if (session == null) {
      session = SparkSession.builder().getOrCreate();
    }
    return session;
  }

  /**
   * A counter of the client in this JVM. In an executor, tests cannot name the plugin's classes.
   */
  static long counter(String name) {
    Object client = call(call(call(SparkEnv.get().shuffleManager(), "plain"), "client"), "get");
    return (Long) ((Map<?, ?>) call(client, "counters")).get(name);
  }

  private static Object call(Object target, String name) {
    return io(
        () -> {
          Class<?> type = target.getClass();
          Method method =
              (type.getName().contains("Gluten") ? type.getSuperclass() : type)
                  .getDeclaredMethod(name);
          method.setAccessible(true);
          return method.invoke(target);
        });
  }

  List<String> removedExecutors() {
    return List.copyOf(removed);
  }

  void awaitExecutors(int count) {
    Await.until(
        count + " executors have registered",
        () ->
            context.sc().getExecutorMemoryStatus().size() == count + 1
                && executors().size() == count);
  }

  /** A counter's sum over the executors, which must all be up. It runs tasks of its own. */
  long executorsCounter(String name) {
    Map<String, Long> byExecutor = new HashMap<>();
    int count = executors().size();
    while (byExecutor.size() < count) {
      context
          .parallelize(Collections.nCopies(count, 0), count)
          .map(unused -> new Tuple2<>(SparkEnv.get().executorId(), counter(name)))
          .collect()
          .forEach(pair -> byExecutor.put(pair._1(), pair._2()));
    }
    return byExecutor.values().stream().mapToLong(value -> value).sum();
  }

  /** The tasks that have ended since {@link #forgetTasks}. */
  List<SparkListenerTaskEnd> tasks() {
    io(
        () -> {
          context.sc().listenerBus().waitUntilEmpty(60_000);
          return null;
        });
    return List.copyOf(ends);
  }

  void forgetTasks() {
    tasks();
    ends.clear();
  }

  long finishedMaps() {
    return finished("ShuffleMapTask");
  }

  long finished(String taskType) {
    return tasks().stream()
        .filter(end -> end.taskType().equals(taskType) && end.reason() == Success$.MODULE$)
        .count();
  }

  List<FetchFailed> fetchFailures() {
    return endings(FetchFailed.class);
  }

  <T> List<T> endings(Class<T> reason) {
    return tasks().stream()
        .map(end -> end.reason())
        .filter(reason::isInstance)
        .map(reason::cast)
        .toList();
  }

  long total(ToLongFunction<TaskMetrics> metric) {
    return tasks().stream().map(end -> end.taskMetrics()).mapToLong(metric).sum();
  }

  /** Leaves out the lease, which is written in the background. */
  List<Path> objects() {
    return filesUnder(root).stream().filter(f -> !f.startsWith(root.resolve("leases"))).toList();
  }

  List<Path> objects(int shuffleId) {
    return objectsUnder(root, shuffleId);
  }

  static List<Path> objectsUnder(Path root, int shuffleId) {
    return filesUnder(root).stream()
        .filter(file -> file.getParent().endsWith(String.valueOf(shuffleId)))
        .toList();
  }

  /** Tolerates files that vanish meanwhile. */
  static List<Path> filesUnder(Path folder) {
    return FileTree.files(folder).stream().map(File::toPath).sorted().toList();
  }

  /** The executors that this JVM's own cluster has started. */
  static List<ProcessHandle> executors() {
    return ProcessHandle.current()
        .children()
        .filter(
            child ->
                io(() -> Files.readString(Path.of("/proc/" + child.pid() + "/cmdline")), "")
                    .contains("CoarseGrainedExecutorBackend"))
        .toList();
  }

  static String messages(Throwable failure) {
    return failure == null ? "" : failure + "\n" + messages(failure.getCause());
  }

  void stop() {
    context.stop();
    SparkSession.clearActiveSession();
    SparkSession.clearDefaultSession();
  }

  @Override
  public void close() {
    stop();
    FileUtils.deleteQuietly(folder.toFile());
  }

  static <T> T io(Action<T> action) {
    try {
      return action.run();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
  }

  static <T> T io(Action<T> action, T otherwise) {
    try {
      return io(action);
    } catch (UncheckedIOException vanished) {
      return otherwise;
    }
  }

  interface Action<T> {
    T run() throws Exception;
  }
}
