package io.dovetail;

/**
 * Reads what {@link ArrowWriter}s wrote, which also says what its addresses are. Rows of one map
 * and partition keep their order. Missing or damaged data is an exception, never an early end, and
 * each later read throws it again.
 */
public final class ArrowReader implements AutoCloseable {
  /** What {@link #read} returns once all batches have been read. */
  public static final int END = -1;

  private final long handle;

  ArrowReader(long handle) {
    this.handle = handle;
  }

  /**
   * Fills an empty {@code ArrowSchema} with the writers' schema, which you must import or release.
   * It has no fields if the plans have no maps.
   */
  public void readSchema(long schema) {
    Waits.repeat(
        handle,
        Waits.FOREVER,
        slice -> Native.readArrowSchema(handle, schema, slice) ? true : null);
  }

  /**
   * Fills an empty {@code ArrowArray} with the next batch and returns its partition, or returns
   * {@link #END}. You must import or release the batch. It has at least one row, and outlives the
   * reader.
   */
  public int read(long array) {
    return Waits.repeat(handle, Waits.FOREVER, slice -> tryRead(array, slice));
  }

  private Integer tryRead(long array, long timeout) {
    long found = Native.readArrow(handle, array, timeout);
    if (found == Native.READ_PENDING) {
      return null;
    }
    return found == Native.READ_END ? END : (int) found;
  }

  /** Stops its requests. Reads in any thread throw {@link DovetailException.Cancelled}. */
  public void cancel() {
    Native.cancel(handle);
  }

  /** Totals so far. They can be read until the reader is closed. */
  public ReaderStats stats() {
    return new ReaderStats(Native.arrowReaderStats(handle));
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
