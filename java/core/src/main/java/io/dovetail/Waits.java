package io.dovetail;

import java.util.function.LongFunction;
import java.util.function.Supplier;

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
    boolean waited = false;
    for (long left = timeoutNanos; left > 0; ) {
      if (Thread.currentThread().isInterrupted()) {
        Native.cancel(handle);
        throw DovetailException.cancelled("the thread was interrupted");
      }
      long slice = Math.min(left, SLICE_NANOS);
      T result = waited ? resume(handle, () -> call.apply(slice)) : call.apply(slice);
      waited = true;
      if (result != null) {
        return result;
      }
      if (timeoutNanos != FOREVER) {
        left = timeoutNanos - (System.nanoTime() - start);
      }
    }
    return null;
  }

  /** Goes on with a wait. If the handle was closed meanwhile, that is a cancel and not a misuse. */
  static <T> T resume(long handle, Supplier<T> call) {
    try {
      return call.get();
    } catch (DovetailException.InvalidArgument e) {
      throw Native.isOpen(handle) ? e : DovetailException.cancelled("closed by another thread");
    }
  }
}
