package io.dovetail;

import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.logging.Level;
import java.util.logging.Logger;

/**
 * Passes the library's log lines to {@code java.util.logging}, which is Trino's logger, and which
 * Spark bridges to its own. A Java thread fetches them, so native threads never call the JVM.
 */
final class NativeLog {
  private static final Logger LOG = Logger.getLogger("io.dovetail");
  private static final long WARNING = 2;

  /** How long the thread may outlive the last client. */
  private static final long WAIT_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

  private static final Set<Client> OPEN = new HashSet<>();
  private static boolean isRunning;

  private NativeLog() {}

  static synchronized void opened(Client client) {
    if (!isRunning) {
      Dispatcher.daemon(NativeLog::run, "dovetail-log").start();
      isRunning = true;
    }
    OPEN.add(client);
  }

  /** Passes on what is left, since the JVM may exit next. */
  static void closed(Client client) {
    synchronized (NativeLog.class) {
      OPEN.remove(client);
    }
    passOn(0);
  }

  private static void run() {
    while (keepsRunning()) {
      passOn(WAIT_NANOS);
    }
  }

  private static synchronized boolean keepsRunning() {
    isRunning = !OPEN.isEmpty();
    return isRunning;
  }

  private static void passOn(long waitNanos) {
    for (Reply line = Native.nextLogLine(waitNanos); line != null; line = Native.nextLogLine(0)) {
      Level level = line.numbers[0] <= WARNING ? Level.WARNING : Level.INFO;
      try {
        LOG.logp(level, null, null, new String(line.blobs[0], StandardCharsets.UTF_8));
      } catch (RuntimeException brokenHandler) {
        // There is nowhere to report it, and later lines may fare better.
      }
    }
  }
}
