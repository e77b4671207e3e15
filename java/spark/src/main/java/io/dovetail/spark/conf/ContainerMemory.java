package io.dovetail.spark.conf;

import io.dovetail.spark.compat.SparkDefaults;
import io.dovetail.spark.compat.SparkVersion;
import org.apache.spark.SparkConf;

/**
 * Works out what an executor's container has left for the library.
 *
 * <p>Asking for more is no option. Spark fixes its request before it makes a shuffle manager, and
 * executors are often sized to fill their machines exactly.
 */
public final class ContainerMemory {
  /**
   * Set in the driver. A resource profile changes the heap, but not the overhead worked out for it.
   */
  private static final String DEFAULT_OVERHEAD = "spark.dovetail.defaultProfile.memoryOverhead";

  private static final long LEAST_OVERHEAD_MIB = 384;
  private static final double OVERHEAD_FACTOR = 0.1;

  /** Classes, compiled code and threads. */
  private static final long JVM_MIB = 190;

  /** G1's bitmaps, card tables and remembered sets. */
  private static final double JVM_SHARE_OF_HEAP = 0.04;

  /** For each core but the first: more threads to collect, compile and run tasks. */
  private static final long JVM_CORE_MIB = 4;

  /** Beside its budget: the library's code, threads and connections, and what malloc keeps. */
  private static final long LIBRARY_MIB = 16;

  /** Also beside the budget: a task's codec, and its copy of a batch. */
  private static final double TASK_MIB = 0.75;

  /** Of what is left beyond this, half stays free for the job's own native memory. */
  private static final long TAKEN_WHOLE_MIB = 96;

  private static final long LEAST_BUDGET_MIB = 32;

  /** With 1 MiB for each task, this holds the library's floors and one upload. */
  private static final long UPLOAD_MIB = 8;

  private ContainerMemory() {}

  /** Call it in the driver, before executors copy its settings. */
  static void recordDefaultProfile(SparkConf conf) {
    conf.remove(DEFAULT_OVERHEAD);
    conf.set(DEFAULT_OVERHEAD, overheadMib(conf) + "m");
  }

  /** The same in the driver, which sizes merges by it, as in the default profile's executors. */
  static long budgetMib(SparkConf conf) {
    long heap = heapMib(conf);
    int tasks = tasks(conf);
    // Whoever raised the overhead needs it for something else, such as Python's workers.
    long usual = Math.max(LEAST_OVERHEAD_MIB, (long) (OVERHEAD_FACTOR * heap));
    long jvm = JVM_MIB + JVM_CORE_MIB * (tasks - 1);
    long taken = jvm + LIBRARY_MIB + (long) (JVM_SHARE_OF_HEAP * heap + TASK_MIB * tasks);
    long left = Math.min(overheadMib(conf), usual) - taken;
    long least = Math.max(LEAST_BUDGET_MIB, UPLOAD_MIB + tasks);
    return Math.max(least, Math.min(left, (left + TAKEN_WHOLE_MIB) / 2));
  }

  /** How many can run at once. A stage's profile may ask for fewer CPUs than spark.task.cpus. */
  static int tasks(SparkConf conf) {
    String master = conf.get("spark.master", "");
    if (SparkSetup.isLocal(conf)) {
      return SparkDefaults.localCores(master);
    }
    // A standalone worker gives an executor all its cores.
    boolean isStandalone = master.startsWith("spark:") || master.startsWith("local-cluster");
    int cores = isStandalone ? Runtime.getRuntime().availableProcessors() : 1;
    return conf.getInt("spark.executor.cores", cores);
  }

  /** What the cluster allows beside the heap, Spark's off-heap pool and PySpark's own memory. */
  private static long overheadMib(SparkConf conf) {
    String process = process(conf);
    for (String name : new String[] {process + "memoryOverhead", DEFAULT_OVERHEAD}) {
      if (conf.contains(name)) {
        return conf.getSizeAsMb(name);
      }
    }
    double factor =
        conf.get("spark.master", "").startsWith("k8s")
            ? conf.getDouble("spark.kubernetes.memoryOverheadFactor", OVERHEAD_FACTOR)
            : OVERHEAD_FACTOR;
    factor = conf.getDouble(process + "memoryOverheadFactor", factor);
    long least =
        SparkVersion.running().startsWith("3.")
            ? LEAST_OVERHEAD_MIB
            : conf.getSizeAsMb(process + "minMemoryOverhead", LEAST_OVERHEAD_MIB + "m");
    return Math.max(least, (long) (factor * heapMib(conf)));
  }

  /** An executor's, or in local mode the driver's setting. */
  public static long heapMib(SparkConf conf) {
    return conf.getSizeAsMb(process(conf) + "memory", "1g");
  }

  private static String process(SparkConf conf) {
    return SparkSetup.isLocal(conf) ? "spark.driver." : "spark.executor.";
  }
}
