package io.dovetail.trino;

import java.util.concurrent.atomic.AtomicLong;

/** Bounds the small objects that a coordinator holds, which travel in source handles. */
final class InlineBudget {
  /** Handles reach a worker as JSON, in updates that Trino keeps to 16 MB. */
  private static final int FOR_AN_EXCHANGE = 8 << 20;

  /** Each byte is held twice: in the library, and in a handle on the heap. */
  private final AtomicLong free =
      new AtomicLong(Math.min(128 << 20, Runtime.getRuntime().maxMemory() / 32));

  /** What one exchange has taken. */
  final class Share {
    private int held;
    private boolean closed;

    /** Sets aside {@code wanted} bytes and returns that, or else returns 0. */
    synchronized int take(int wanted) {
      if (closed || held + wanted > FOR_AN_EXCHANGE) {
        return 0;
      } else if (free.addAndGet(-wanted) < 0) {
        free.addAndGet(wanted);
        return 0;
      }
      held += wanted;
      return wanted;
    }

    synchronized void giveBack(int bytes) {
      if (!closed) {
        held -= bytes;
        free.addAndGet(bytes);
      }
    }

    synchronized void close() {
      giveBack(held);
      closed = true;
    }
  }
}
