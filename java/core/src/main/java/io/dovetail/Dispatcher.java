package io.dovetail;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/**
 * Turns a client's queue of ready handles into completed futures. One thread waits on the queue, so
 * that native threads never call the JVM. It hands each future to a pool that grows as needed, so a
 * callback that blocks, even on another future, holds up nothing else.
 */
final class Dispatcher {
  private static final Executor CALLBACKS =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          5,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          task -> daemon(task, "dovetail-callback"));

  private final long client;
  private final Map<Long, CompletableFuture<Void>> watched = new HashMap<>();
  private Thread thread;
  private boolean stopped;

  Dispatcher(long client) {
    this.client = client;
  }

  /** Completes when the handle can make progress. Each caller gets a future of its own. */
  CompletableFuture<Void> ready(long handle) {
    CompletableFuture<Void> future = new CompletableFuture<>();
    watch(handle)
        .whenComplete(
            (unused, error) -> {
              if (error == null) {
                future.complete(null);
              } else {
                future.completeExceptionally(error);
              }
            });
    return future;
  }

  /**
   * Polls now, and each time that the handle is ready, until there is a result. If the future ends
   * in any other way, the handle is cancelled.
   */
  <T> CompletableFuture<T> drive(long handle, Supplier<T> poll) {
    CompletableFuture<T> future = new CompletableFuture<>();
    future.whenComplete(
        (unused, error) -> {
          if (error != null) {
            Native.cancel(handle);
          }
        });
    step(handle, poll, poll, future);
    return future;
  }

  private <T> void step(
      long handle, Supplier<T> now, Supplier<T> poll, CompletableFuture<T> future) {
    try {
      T result = now.get();
      if (result != null) {
        future.complete(result);
        return;
      }
      watch(handle)
          .whenComplete(
              (unused, error) -> {
                if (error != null) {
                  future.completeExceptionally(error);
                } else if (!future.isDone()) {
                  step(handle, () -> Waits.resume(handle, poll), poll, future);
                }
              });
    } catch (RuntimeException | Error e) {
      future.completeExceptionally(e);
    }
  }

  private synchronized CompletableFuture<Void> watch(long handle) {
    CompletableFuture<Void> future = watched.get(handle);
    if (future != null) {
      return future;
    }
    future = new CompletableFuture<>();
    if (thread == null && !stopped) {
      Thread waiter = daemon(this::run, "dovetail-dispatcher");
      waiter.start();
      thread = waiter;
    }
    if (stopped) {
      future.completeExceptionally(closed());
    } else if (Native.watch(handle)) {
      watched.put(handle, future);
    } else {
      future.complete(null);
    }
    return future;
  }

  /**
   * Fails the pending futures, and returns once the thread has let go of the client. Otherwise the
   * wait for aborted uploads could fall to that thread, which does not keep the JVM alive.
   */
  void stop() {
    Thread waiter;
    synchronized (this) {
      stopped = true;
      waiter = thread;
    }
    Native.cancel(client);
    boolean interrupted = false;
    while (waiter != null && waiter != Thread.currentThread() && waiter.isAlive()) {
      try {
        waiter.join();
      } catch (InterruptedException e) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private void run() {
    Throwable cause;
    try {
      while (true) {
        CompletableFuture<Void> future = take(Native.nextReady(client, Waits.FOREVER));
        if (future != null) {
          handOver(() -> future.complete(null));
        }
      }
    } catch (DovetailException.Cancelled | DovetailException.InvalidArgument e) {
      cause = closed();
    } catch (RuntimeException | Error e) {
      cause = e;
    }
    failAll(cause);
  }

  private synchronized CompletableFuture<Void> take(long handle) {
    return watched.remove(handle);
  }

  private void failAll(Throwable cause) {
    List<CompletableFuture<Void>> futures;
    synchronized (this) {
      stopped = true;
      futures = new ArrayList<>(watched.values());
      watched.clear();
    }
    for (CompletableFuture<Void> future : futures) {
      handOver(() -> future.completeExceptionally(cause));
    }
  }

  private static void handOver(Runnable completion) {
    try {
      CALLBACKS.execute(completion);
    } catch (OutOfMemoryError noMoreThreads) {
      completion.run();
    }
  }

  private static DovetailException closed() {
    return DovetailException.cancelled("the client was closed");
  }

  static Thread daemon(Runnable task, String name) {
    Thread thread = new Thread(task, name);
    thread.setDaemon(true);
    // Otherwise it would keep alive the class loader of whichever task happened to start it.
    thread.setContextClassLoader(Dispatcher.class.getClassLoader());
    return thread;
  }
}
