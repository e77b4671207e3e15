package io.dovetail;

import java.util.function.LongFunction;

/** Cuts a wait into slices, because an interrupt does not wake a thread in native code. */
final class Waits {
  static final long FOREVER = Long.MAX_VALUE;

  private static final long SLICE_NANOS = 50_000_000;

  private Waits() {}

  /**
   * Repeats a native call, which is given a timeout, until it returns something. Returns null once
   * the time is up. An interrupt cancels the handle.
   */
  static <T> T repeat(long handle, long timeoutNanos, LongFunction<T> call) {
    if (timeoutNanos <= 0) {
      return call.apply(0);
    }
    long start = timeoutNanos == FOREVER ? 0 : System.nanoTime();
    for (long left = timeoutNanos; left > 0; ) {
      if (Thread.currentThread().isInterrupted()) {
        Native.cancel(handle);
        throw DovetailException.cancelled("the thread was interrupted");
      }
      T result = call.apply(Math.min(left, SLICE_NANOS));
      if (result != null) {
        return result;
      }
      if (timeoutNanos != FOREVER) {
        left = timeoutNanos - (System.nanoTime() - start);
      }
    }
    return null;
  }
}
