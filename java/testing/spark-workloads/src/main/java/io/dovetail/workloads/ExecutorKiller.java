package io.dovetail.workloads;

import java.util.List;
import java.util.Random;
import org.apache.spark.SparkConf;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskStart;

/** Kills an executor of this process's own local cluster whenever a randomly chosen task starts. */
final class ExecutorKiller extends SparkListener {
  /** Spark gives up on a task that fails four times, so kills must not come back to back. */
  private static final int FEWEST_TASKS_BETWEEN_KILLS = 20;

  /** A longer run gets longer gaps, so that it does not spend all its time starting executors. */
  private static final int MOST_TASKS_BETWEEN_KILLS_PER_QUERY = 3;

  private final Random random;
  private final int longestGap;
  private int tasksUntilKill;
  private int kills;

  ExecutorKiller(long seed, int queries) {
    longestGap = Math.max(FEWEST_TASKS_BETWEEN_KILLS, MOST_TASKS_BETWEEN_KILLS_PER_QUERY * queries);
    random = new Random(seed);
    tasksUntilKill = nextGap();
  }

  /** Two executors in processes of their own, each replaced as often as it is killed. */
  static void useCluster(SparkConf conf) {
    conf.set("spark.master", "local-cluster[2,1,2048]")
        .set("spark.executor.memory", "2g")
        .set("spark.deploy.maxExecutorRetries", "-1")
        .set("spark.executor.extraClassPath", System.getProperty("java.class.path"));
  }

  @Override
  public synchronized void onTaskStart(SparkListenerTaskStart event) {
    if (--tasksUntilKill > 0) {
      return;
    }
    // Only descendants: the cluster's workers run inside this JVM and start the executors.
    List<ProcessHandle> executors =
        ProcessHandle.current().descendants().filter(ExecutorKiller::isExecutor).toList();
    if (executors.isEmpty()) {
      return;
    }
    ProcessHandle victim = executors.get(random.nextInt(executors.size()));
    if (victim.destroyForcibly()) {
      kills++;
      tasksUntilKill = nextGap();
      System.out.println("killed the executor with process id " + victim.pid());
    }
  }

  synchronized int kills() {
    return kills;
  }

  private int nextGap() {
    return random.nextInt(FEWEST_TASKS_BETWEEN_KILLS, longestGap + 1);
  }

  /** Executors are the only JVMs among the descendants. */
  private static boolean isExecutor(ProcessHandle process) {
    return process.info().command().filter(command -> command.endsWith("/java")).isPresent();
  }
}
