package io.dovetail.spark.usage;

import io.dovetail.Client;
import io.dovetail.spark.compat.Daemons;
import io.dovetail.spark.compat.DriverLink;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An executor's metered client for each stage, whose counts it sends to the {@link UsageEndpoint}.
 * Accumulators would add to every task's code, result and event, and miss what outlasts the task.
 */
public final class StageMeters {
  private static final Logger LOG = LoggerFactory.getLogger(StageMeters.class);
  private static final int ROUND_SECONDS = 2;

  /** An aborted upload is taken back after its task has ended, so a meter stays for a while. */
  private static final int IDLE_ROUNDS = 30;

  private static final long SHORT_TASK_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  /** So many tasks, and an eighth of the others, count as the end of a stage. */
  private static final int LAST_TASKS = 32;

  private final Client client;
  private final Map<Long, Stage> stages = new ConcurrentHashMap<>();
  private final ScheduledExecutorService timer =
      Executors.newSingleThreadScheduledExecutor(Daemons.named("dovetail-meters"));
  private final DriverLink driver = UsageEndpoint.link();
  private boolean isStarted;

  public StageMeters(Client client) {
    this.client = client;
  }

  /** The client for a task's writer, readers and merges. */
  public Client of(TaskContext task) {
    return stageOf(task).meter;
  }

  /** Counts a wait of the task's that was not in a writer or a reader. */
  public void addWait(TaskContext task, long nanos) {
    stageOf(task).waitNanos.addAndGet(nanos);
  }

  /** For work that ends after its task, and perhaps after the stage's last task here. */
  public Runnable reporter(TaskContext task) {
    return stageOf(task)::reportIfIdle;
  }

  private Stage stageOf(TaskContext task) {
    Stage stage;
    synchronized (this) {
      if (!isStarted) {
        isStarted = true;
        timer.scheduleWithFixedDelay(this::round, 0, ROUND_SECONDS, TimeUnit.SECONDS);
      }
      long key = Usages.key(task.stageId(), task.stageAttemptNumber());
      stage = stages.computeIfAbsent(key, unused -> new Stage(task));
      stage.idleRounds = 0;
      if (!stage.tasks.add(task)) {
        return stage;
      }
    }
    task.addTaskCompletionListener(stage);
    return stage;
  }

  private void round() {
    // Only here, since no task's end may wait for the driver.
    try {
      driver.connect();
    } catch (Exception e) {
      LOG.debug("Dovetail could not reach the driver, to report requests", e);
      return;
    }
    stages.values().forEach(Stage::report);
    synchronized (this) {
      stages.values().removeIf(Stage::closeIfLongIdle);
    }
  }

  public synchronized void close() {
    timer.shutdownNow();
    stages.values().forEach(stage -> stage.meter.close());
    stages.clear();
  }

  private final class Stage implements TaskCompletionListener {
    final int id;
    final int attempt;
    final Client meter = client.metered();
    final AtomicLong waitNanos = new AtomicLong();

    // Guarded by the outer object.
    final Set<TaskContext> tasks = new HashSet<>();
    int idleRounds;

    // Guarded by this.
    private long[] reported = new long[UsageEndpoint.COUNTERS.size()];

    private volatile long reportedAt = System.nanoTime() - SHORT_TASK_NANOS;

    Stage(TaskContext task) {
      id = task.stageId();
      attempt = task.stageAttemptNumber();
    }

    /**
     * The stage's last report leaves before its last result, since Spark may stop right after. But
     * an executor of one core is idle after every task, and a message costs a short one dearly.
     */
    @Override
    public void onTaskCompletion(TaskContext task) {
      synchronized (StageMeters.this) {
        tasks.remove(task);
      }
      int later = task.numPartitions() - task.partitionId();
      if (later <= LAST_TASKS + task.numPartitions() / 8
          || System.nanoTime() - reportedAt >= SHORT_TASK_NANOS) {
        reportIfIdle();
      }
    }

    void reportIfIdle() {
      synchronized (StageMeters.this) {
        if (!tasks.isEmpty()) {
          return;
        }
      }
      report();
    }

    /** Never throws. What could not be sent goes with the next report. */
    synchronized void report() {
      if (!driver.isConnected()) {
        return;
      }
      try {
        Map<String, Long> counters = meter.counters();
        counters.merge("waits.nanos", waitNanos.get(), Long::sum);
        long[] totals = UsageEndpoint.amounts(counters);
        UsageEndpoint.sendGrowth(driver, id, attempt, reported, totals);
        reported = totals;
        reportedAt = System.nanoTime();
      } catch (Exception e) {
        LOG.debug("Dovetail could not report stage {}'s requests to the driver", id, e);
      }
    }

    boolean closeIfLongIdle() {
      if (!tasks.isEmpty() || ++idleRounds < IDLE_ROUNDS) {
        return false;
      }
      meter.close();
      return true;
    }
  }
}
