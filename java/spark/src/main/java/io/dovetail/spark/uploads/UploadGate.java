package io.dovetail.spark.uploads;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Decides which of one shuffle's map tasks may end before their uploads have. No I/O and no clock.
 *
 * <p>Every attempt arrives here before it ends. It may leave an upload behind while some map has
 * never arrived, since Spark cannot finish the stage without that map. The attempt that completes
 * the set, and each one after it, stays until every upload that was left behind has succeeded, or
 * has had its output dropped. So no reader starts before all output is durable.
 */
public final class UploadGate {
  public static final int TICK_MILLIS = 250;

  /** An executor with uploads speaks twice a second. After this long, the store is asked. */
  static final int SILENT_TICKS = 10_000 / TICK_MILLIS;

  /** The same once Spark has removed the executor, which may still be finishing its uploads. */
  static final int SILENT_TICKS_ONCE_REMOVED = 1_500 / TICK_MILLIS;

  /**
   * How long the stage waits for the result of a task whose upload is lost. If it is registered
   * even later, it is dropped then, or else a reader's fetch failure makes the map run again.
   */
  public static final int RESULT_TICKS = 10_000 / TICK_MILLIS;

  private static final int FORGET_TICKS = 12 * RESULT_TICKS;

  /** Spark's table of map outputs. */
  public interface Outputs {
    /** Drops the map's output if it is that of this attempt, and says whether it was. */
    boolean drop(int map, long attempt);
  }

  /** An upload that its task has left, or wants to leave, behind. */
  public static final class Upload {
    public final int map;
    public final long attempt;
    public final byte[] location;
    private final String executor;
    private int patience = SILENT_TICKS;
    private int ticks;
    private boolean isLookedFor;

    public Upload(int map, long attempt, String executor, byte[] location) {
      this.map = map;
      this.attempt = attempt;
      this.executor = executor;
      this.location = location;
    }
  }

  private final int maps;
  private final Outputs outputs;
  private final BitSet arrived = new BitSet();

  // By attempt.
  private final Map<Long, Upload> pending = new HashMap<>();
  private final Map<Long, Upload> lost = new HashMap<>();

  /** Once uploads fail, it is better that they fail their tasks, which Spark counts and limits. */
  private boolean hasLostAny;

  public UploadGate(int maps, Outputs outputs) {
    this.maps = maps;
    this.outputs = outputs;
  }

  /**
   * Whether the task may end at once. If not, it must see its own upload through, and then wait
   * until {@link #letsTasksEnd}.
   *
   * @param upload null if the output is durable, or must be before its task ends
   */
  public boolean arrive(int map, Upload upload) {
    arrived.set(map);
    if (upload == null) {
      return letsTasksEnd();
    } else if (haveAllArrived() || hasLostAny) {
      return false;
    }
    pending.put(upload.attempt, upload);
    return true;
  }

  public boolean haveAllArrived() {
    return arrived.nextClearBit(0) >= maps;
  }

  /** For a task whose own output is durable. */
  public boolean letsTasksEnd() {
    dropLost();
    return !haveAllArrived()
        || pending.isEmpty() && lost.values().stream().allMatch(it -> it.ticks >= RESULT_TICKS);
  }

  public boolean hasPending() {
    return !pending.isEmpty();
  }

  /** Whether it needs ticks and news. */
  public boolean isBusy() {
    return !pending.isEmpty() || !lost.isEmpty();
  }

  public void uploaded(long attempt) {
    pending.remove(attempt);
    lost.remove(attempt);
  }

  public void uploadFailed(long attempt) {
    Upload upload = pending.remove(attempt);
    if (upload != null) {
      upload.ticks = 0;
      lost.put(attempt, upload);
      hasLostAny = true;
      dropLost();
    }
  }

  /** Spark will never register this attempt. */
  public void taskFailed(long attempt) {
    pending.remove(attempt);
    lost.remove(attempt);
  }

  public void heardFrom(String executor) {
    pending.values().stream()
        .filter(it -> it.executor.equals(executor))
        .forEach(it -> it.ticks = 0);
  }

  public void executorRemoved(String executor) {
    pending.values().stream()
        .filter(it -> it.executor.equals(executor))
        .forEach(it -> it.patience = SILENT_TICKS_ONCE_REMOVED);
  }

  /**
   * Returns the uploads that must be looked for in the store, since they may have ended with nobody
   * left to say so. Report each as uploaded or failed.
   */
  public List<Upload> tick() {
    dropLost();
    lost.values().removeIf(upload -> ++upload.ticks > FORGET_TICKS);
    List<Upload> orphans = new ArrayList<>();
    for (Upload upload : pending.values()) {
      if (++upload.ticks > upload.patience && !upload.isLookedFor) {
        upload.isLookedFor = true;
        orphans.add(upload);
      }
    }
    return orphans;
  }

  /** A task's result may still be on its way to the scheduler, so this is tried until it works. */
  private void dropLost() {
    lost.values().removeIf(upload -> outputs.drop(upload.map, upload.attempt));
  }
}
