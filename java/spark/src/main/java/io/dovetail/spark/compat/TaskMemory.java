package io.dovetail.spark.compat;

import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryConsumer;
import org.apache.spark.memory.MemoryMode;

/**
 * Follows the native memory of one writer or reader, and books it in Spark's off-heap pool if there
 * is one. The library's own budget is what bounds it, so a refused or revoked booking fails
 * nothing.
 *
 * <p>Calls name {@code super}, so that {@link Linker} sees them as Spark's.
 */
public final class TaskMemory extends MemoryConsumer {
  private boolean booking;
  private long peak;

  public TaskMemory(TaskContext context) {
    super(context.taskMemoryManager(), 0, MemoryMode.OFF_HEAP);
    booking =
        taskMemoryManager != null
            && taskMemoryManager.getTungstenMemoryMode() == MemoryMode.OFF_HEAP;
  }

  /** Can make the task's other operators spill, so no row of theirs may be in use. */
  public void update(long bytes) {
    peak = Math.max(peak, bytes);
    if (!booking) {
      return;
    }
    // Spark holds this lock when it calls spill, so any other could deadlock.
    synchronized (taskMemoryManager) {
      long growth = bytes - super.getUsed();
      if (booking && growth > 0) {
        booking = super.acquireMemory(growth) == growth;
      } else if (growth < 0) {
        super.freeMemory(-growth);
      }
    }
  }

  public long peak() {
    return peak;
  }

  /** Ends the booking for good, and returns its size. */
  public long release() {
    if (taskMemoryManager == null) {
      return 0;
    }
    synchronized (taskMemoryManager) {
      booking = false;
      long booked = super.getUsed();
      if (booked > 0) {
        super.freeMemory(booked);
      }
      return booked;
    }
  }

  @Override
  public long spill(long wanted, MemoryConsumer trigger) {
    return trigger == this ? 0 : release();
  }
}
