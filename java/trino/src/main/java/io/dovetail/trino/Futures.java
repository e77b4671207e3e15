package io.dovetail.trino;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/**
 * Trino runs its callbacks on the thread that completes a future, and they take its locks. So the
 * plugin never completes one while it holds a lock of its own.
 */
final class Futures {
  /** Idle threads end by themselves, so there is nothing to shut down. */
  static final Executor BACKGROUND = Executors.newCachedThreadPool(Futures::daemon);

  private Futures() {}

  /** A future for Trino: cancelling it affects no one else, and its failure is not wrapped. */
  static <T> CompletableFuture<T> view(CompletableFuture<T> future) {
    CompletableFuture<T> view = new CompletableFuture<>();
    future.whenComplete(
        (result, error) -> {
          if (error == null) {
            view.complete(result);
          } else {
            view.completeExceptionally(unwrap(error));
          }
        });
    return view;
  }

  static Throwable unwrap(Throwable error) {
    return error instanceof CompletionException && error.getCause() != null
        ? error.getCause()
        : error;
  }

  static CompletableFuture<Void> after(Duration delay) {
    return CompletableFuture.runAsync(
        () -> {},
        CompletableFuture.delayedExecutor(delay.toNanos(), TimeUnit.NANOSECONDS, BACKGROUND));
  }

  private static Thread daemon(Runnable task) {
    Thread thread = new Thread(task, "dovetail-exchange");
    thread.setDaemon(true);
    thread.setContextClassLoader(Futures.class.getClassLoader());
    return thread;
  }
}
