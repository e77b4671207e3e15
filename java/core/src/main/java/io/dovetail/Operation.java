package io.dovetail;

import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongSupplier;

/** A native call that waits for the store, to be run once in its blocking or its future form. */
final class Operation<T> {
  private static final long NOTHING_TO_DO = 0;

  private final Dispatcher dispatcher;
  private final LongSupplier start;
  private final Function<Reply, T> decode;

  Operation(Dispatcher dispatcher, LongSupplier start, Function<Reply, T> decode) {
    this.dispatcher = dispatcher;
    this.start = start;
    this.decode = decode;
  }

  static Operation<Void> withoutResult(Dispatcher dispatcher, LongSupplier start) {
    return new Operation<>(dispatcher, start, reply -> null);
  }

  T await() {
    long handle = start.getAsLong();
    if (handle == NOTHING_TO_DO) {
      return null;
    }
    try {
      return decode.apply(
          Waits.repeat(handle, Waits.FOREVER, slice -> Native.waitFor(handle, slice)));
    } finally {
      Native.free(handle);
    }
  }

  CompletableFuture<T> future() {
    return future(unwanted -> {});
  }

  /** {@code discard} gets a result that came too late for a cancelled future. */
  CompletableFuture<T> future(Consumer<T> discard) {
    CompletableFuture<T> future = new CompletableFuture<>();
    long handle;
    try {
      handle = start.getAsLong();
    } catch (DovetailException e) {
      future.completeExceptionally(e);
      return future;
    }
    if (handle == NOTHING_TO_DO) {
      return CompletableFuture.completedFuture(null);
    }
    future.whenComplete((result, error) -> Native.free(handle));
    dispatcher
        .drive(handle, () -> Native.waitFor(handle, 0))
        .whenComplete(
            (reply, error) -> {
              // First, so that a caller who then closes the client holds its last handle.
              Native.free(handle);
              try {
                if (error != null) {
                  future.completeExceptionally(error);
                } else {
                  T result = decode.apply(reply);
                  if (!future.complete(result)) {
                    discard.accept(result);
                  }
                }
              } catch (RuntimeException | Error e) {
                future.completeExceptionally(e);
              }
            });
    return future;
  }
}
