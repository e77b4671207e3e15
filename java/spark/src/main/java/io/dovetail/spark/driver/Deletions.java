package io.dovetail.spark.driver;

import io.dovetail.Client;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.hadoop.util.ShutdownHookManager;

/**
 * Waits for the driver's deletions, but never so long that Spark cannot stop. Its shutdown hook has
 * 30 seconds for everything, and another driver's reaper takes what is left.
 */
final class Deletions {
  private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(10);
  private static final long LOOK_MILLIS = 200;

  private final Client client;
  private final Set<CompletableFuture<Void>> running = ConcurrentHashMap.newKeySet();
  private volatile boolean cancelled;

  Deletions(Client client) {
    this.client = client;
  }

  /** For as long as it advances, and not at all once the JVM is exiting, since the last follows. */
  void await(CompletableFuture<Void> deletion) {
    await(deletion, false);
  }

  /** For as long as it advances, and for ten seconds more once the JVM is exiting. */
  void awaitLast(CompletableFuture<Void> deletion) {
    await(deletion, true);
  }

  /** Ends those that are still running. */
  void cancel() {
    cancelled = true;
    running.forEach(deletion -> deletion.cancel(true));
  }

  private void await(CompletableFuture<Void> deletion, boolean isLast) {
    running.add(deletion);
    deletion.whenComplete((nothing, failure) -> running.remove(deletion));
    long since = System.nanoTime();
    long reached = Long.MIN_VALUE;
    while (!cancelled && System.nanoTime() - since < PATIENCE_NANOS && !ended(deletion)) {
      if (ShutdownHookManager.get().isShutdownInProgress()) {
        if (!isLast) {
          return;
        }
      } else {
        long now = firstAttempts();
        if (now > reached) {
          reached = now;
          since = System.nanoTime();
        }
      }
    }
  }

  /** An interrupt ends the wait too. The caller learns of a failure from the future. */
  private static boolean ended(CompletableFuture<Void> deletion) {
    try {
      deletion.handle((nothing, failure) -> nothing).get(LOOK_MILLIS, TimeUnit.MILLISECONDS);
    } catch (TimeoutException notYet) {
      return false;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (ExecutionException e) {
      throw new IllegalStateException(e);
    }
    return true;
  }

  /** It stands still while the store does not answer, however often requests are sent again. */
  private long firstAttempts() {
    Map<String, Long> counters = client.counters();
    return counters.get("requests.list")
        + counters.get("requests.delete")
        - counters.get("requests.retried");
  }
}
