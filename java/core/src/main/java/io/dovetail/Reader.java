package io.dovetail;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/**
 * Reads the records of some plans. Records of one map and partition keep their order. Missing or
 * damaged data is an exception, never an early end, and each later read throws it again.
 */
public final class Reader implements AutoCloseable {
  /** What a read with a timeout found. */
  public enum Status {
    /** The batch holds at least one record. */
    RECORDS,
    /** Time is up, and the batch is empty. There may be more records. */
    PENDING,
    /** All records have been read, and the batch is empty. */
    END
  }

  final long handle;
  private final Dispatcher dispatcher;

  Reader(long handle, Dispatcher dispatcher) {
    this.handle = handle;
    this.dispatcher = dispatcher;
  }

  /**
   * Replaces the batch's records with at least one new one, or returns false at the end. The batch
   * grows for a record that is larger than it is.
   */
  public boolean read(Batch batch) {
    return read(batch, Waits.FOREVER, TimeUnit.NANOSECONDS) == Status.RECORDS;
  }

  /** As {@link #read(Batch)}, but gives up once time is up. */
  public Status read(Batch batch, long timeout, TimeUnit unit) {
    batch.clear();
    Status status = Waits.repeat(handle, unit.toNanos(timeout), slice -> fill(batch, slice));
    return status == null ? Status.PENDING : status;
  }

  private Status fill(Batch batch, long timeout) {
    while (true) {
      long found =
          Native.read(
              handle, batch.data(), batch.offset(), batch.lengths(), batch.partitions(), timeout);
      if (found < 0) {
        return found == Native.READ_END ? Status.END : null;
      }
      int records = (int) found;
      int bytes = (int) (found >>> 32);
      if (records > 0) {
        batch.filled(records, bytes);
        return Status.RECORDS;
      }
      batch.grow(bytes);
    }
  }

  /**
   * Completes when a read that was pending is worth trying again, or the reader has failed or been
   * closed. Cancelling this future affects nothing else.
   */
  public CompletableFuture<Void> ready() {
    return dispatcher.ready(handle);
  }

  /** Stops its requests. Reads in any thread throw {@link DovetailException.Cancelled}. */
  public void cancel() {
    Native.cancel(handle);
  }

  /** Totals so far. They can be read until the reader is closed. */
  public ReaderStats stats() {
    return new ReaderStats(Native.readerStats(handle));
  }

  /** The maps whose copies it has found missing or damaged. Later readers need not try them. */
  public int[] missedCopies() {
    return Native.missedCopies(handle).ints();
  }

  /** Native memory held, in bytes; 0 once closed. It never waits. */
  public long memoryUsed() {
    return Native.memoryUsed(handle);
  }

  /** Cancels the reader and releases it. */
  @Override
  public void close() {
    Native.free(handle);
  }
}
