package io.dovetail.testing;

import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;

/** Polls for something that another thread or process does. It compiles as Java 8. */
public final class Await {
  /** It only guards against a hang. */
  private static final long LIMIT_NANOS = TimeUnit.MINUTES.toNanos(10);

  private static final long LONGEST_PAUSE_MILLIS = 20;

  private Await() {}

  public static void until(String what, Callable<Boolean> condition) {
    long start = System.nanoTime();
    try {
      for (long pause = 1; !condition.call(); pause = Math.min(pause + 1, LONGEST_PAUSE_MILLIS)) {
        if (System.nanoTime() - start > LIMIT_NANOS) {
          throw new AssertionError("gave up waiting until " + what);
        }
        Thread.sleep(pause);
      }
    } catch (Exception e) {
      throw new AssertionError("failed while waiting until " + what, e);
    }
  }
}
