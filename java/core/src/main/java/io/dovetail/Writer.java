package io.dovetail;

import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/**
 * Writes the output of one attempt of one map. Records of one partition keep their order. Closing
 * without a commit aborts.
 *
 * <p>Commit against abort has one outcome. Once a commit has succeeded, aborting, cancelling and
 * closing leave the output in place; otherwise they remove it, and the commit fails.
 */
public final class Writer implements AutoCloseable {
  final long handle;
  private final Dispatcher dispatcher;

  /** The batches that were taken in part, and how many records of each. */
  private final Map<Batch, Integer> unfinished = new ConcurrentHashMap<>();

  private volatile boolean hasLostRecords;

  Writer(long handle, Dispatcher dispatcher) {
    this.handle = handle;
    this.dispatcher = dispatcher;
  }

  /** Copies one record, and waits if memory is short. Small records are faster in a batch. */
  public void write(int partition, byte[] record, int offset, int length) {
    write(partition, record, offset, length, Waits.FOREVER, TimeUnit.NANOSECONDS);
  }

  /** Copies one record and returns true, or takes none of it and returns false once time is up. */
  public boolean write(
      int partition, byte[] record, int offset, int length, long timeout, TimeUnit unit) {
    return Waits.repeat(
            handle,
            unit.toNanos(timeout),
            slice ->
                Native.writeRecord(handle, partition, record, offset, length, slice) ? true : null)
        != null;
  }

  /**
   * Copies the batch's records and clears it. A bad partition or length refuses the whole batch,
   * and the writer stays usable.
   */
  public void write(Batch batch) {
    write(batch, Waits.FOREVER, TimeUnit.NANOSECONDS);
  }

  /**
   * Copies the batch's records, clears it and returns true, or returns false once time is up. The
   * batch then remembers which records were taken: write it again to go on. While a batch is taken
   * only in part, a commit fails.
   */
  public boolean write(Batch batch, long timeout, TimeUnit unit) {
    return Waits.repeat(handle, unit.toNanos(timeout), slice -> take(batch, slice)) != null;
  }

  private Boolean take(Batch batch, long timeout) {
    int first = batch.takenRecords;
    if (unfinished.getOrDefault(batch, first) != first) {
      hasLostRecords = true;
    }
    long taken =
        Native.writeBatch(
            handle,
            batch.data(),
            batch.offset() + batch.takenBytes,
            batch.lengths(),
            batch.partitions(),
            first,
            batch.size() - first,
            timeout);
    batch.takenRecords += (int) taken;
    batch.takenBytes += (int) (taken >>> 32);
    if (batch.takenRecords < batch.size()) {
      if (batch.takenRecords > 0) {
        unfinished.put(batch, batch.takenRecords);
      }
      return null;
    }
    unfinished.remove(batch);
    batch.clear();
    return true;
  }

  /**
   * Completes when a write that returned false is worth trying again, or the writer has failed or
   * been closed. Cancelling this future affects nothing else.
   */
  public CompletableFuture<Void> ready() {
    return dispatcher.ready(handle);
  }

  /** Finishes the upload. The output is then durable, unless it {@link #isUploading}. */
  public Commit commit() {
    return commit(Waits.FOREVER, TimeUnit.NANOSECONDS).get();
  }

  /** Finishes the upload, or returns nothing once time is up: call it again to go on. */
  public Optional<Commit> commit(long timeout, TimeUnit unit) {
    return Optional.ofNullable(Waits.repeat(handle, unit.toNanos(timeout), this::tryCommit));
  }

  /** {@link #commit()} as a future. Keep the writer open until it completes. */
  public CompletableFuture<Commit> commitAsync() {
    return dispatcher.drive(handle, () -> tryCommit(0));
  }

  /** Whether the commit left its upload {@linkplain WriterOptions#uploadBehind to go on}. */
  public boolean isUploading() {
    return Native.isUploading(handle);
  }

  /** Whether the client will have a {@linkplain Copies copy} once that upload has succeeded. */
  public boolean keepsCopy() {
    return Native.keepsCopy(handle);
  }

  /**
   * After a commit, completes once the output is durable. If it fails, the output is lost and its
   * map must run again. Neither cancelling this future nor closing the writer stops the upload.
   */
  public CompletableFuture<Void> uploadAsync() {
    return Operation.withoutResult(dispatcher, () -> Native.startUploadWait(handle)).future();
  }

  /** Stops an upload that is going on after the commit, and removes what it stored. */
  public void cancelUpload() {
    Native.cancelUpload(handle);
  }

  private Commit tryCommit(long timeout) {
    // The library sees only lengths, so it could take other records for the missing ones.
    if (hasLostRecords || !unfinished.isEmpty()) {
      String message = "cannot commit: a batch was given up after part of it had been written";
      throw DovetailException.invalid(message);
    }
    Reply reply = Native.commit(handle, timeout);
    return reply == null ? null : new Commit(reply);
  }

  /**
   * Aborts at once, unless it has committed, then waits until what was uploaded is removed. It is
   * safe in clean-up code: on an interrupted thread or a closed writer it just returns.
   */
  public void abort() {
    try {
      aborting().await();
    } catch (DovetailException.Cancelled interrupted) {
      // The abort stands, and the removal goes on in the background.
    }
  }

  /** {@link #abort} as a future. The abort takes effect before this returns. */
  public CompletableFuture<Void> abortAsync() {
    return aborting().future();
  }

  private Operation<Void> aborting() {
    return Operation.withoutResult(dispatcher, () -> Native.startAbort(handle));
  }

  /** Aborts without waiting. Calls in other threads throw {@link DovetailException.Cancelled}. */
  public void cancel() {
    Native.cancel(handle);
  }

  /** Native memory held, in bytes; 0 once closed. It never waits. */
  public long memoryUsed() {
    return Native.memoryUsed(handle);
  }

  /** Cancels the writer, unless it has committed, and releases it. */
  @Override
  public void close() {
    Native.free(handle);
  }
}
