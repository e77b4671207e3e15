package io.dovetail;

import java.util.concurrent.CompletableFuture;
import java.util.function.LongPredicate;

/**
 * Writes the output of one attempt of one map as Arrow batches. Rows of one partition keep their
 * order, but are regrouped into other batches. It commits and aborts as a {@link Writer} does.
 *
 * <p>Batches cross through Arrow's C data interface, so this works with any version of Arrow Java.
 * Each {@code long} is the {@code memoryAddress()} of an {@code ArrowSchema} or {@code ArrowArray}.
 * As with Arrow's own calls, the address of anything else can crash the JVM.
 */
public final class ArrowWriter implements AutoCloseable {
  private final Writer writer;

  ArrowWriter(Writer writer) {
    this.writer = writer;
  }

  /**
   * Copies all rows of a batch to one partition, and waits if memory is short. A bad partition, or
   * a batch that does not match the writer's schema, is refused whole, and the writer stays usable.
   *
   * @param schema describes the array, and stays yours
   * @param array a struct array with no null rows. It has been released when this returns or
   *     throws.
   */
  public void write(int partition, long schema, long array) {
    write(partition, null, schema, array);
  }

  /** As {@link #write(int, long, long)}, with a partition for each row. */
  public void write(int[] partitions, long schema, long array) {
    if (partitions == null) {
      Native.releaseArrowArray(array);
      throw DovetailException.invalid("the list of partitions is null");
    }
    write(0, partitions, schema, array);
  }

  private void write(int partition, int[] partitions, long schema, long array) {
    long handle = writer.handle;
    try {
      until(slice -> Native.writeArrow(handle, schema, array, partition, partitions, slice));
    } catch (RuntimeException refused) {
      Native.releaseArrowArray(array);
      throw refused;
    }
    // The caller is free to overwrite its vectors afterwards, so no row may be left to copy.
    Waits.resume(handle, () -> until(slice -> Native.finishArrow(handle, slice)));
  }

  private Boolean until(LongPredicate call) {
    return Waits.repeat(writer.handle, Waits.FOREVER, slice -> call.test(slice) ? true : null);
  }

  /** As {@link Writer#commit()}. The sizes have the {@linkplain PartitionSize#rows rows}. */
  public Commit commit() {
    return writer.commit();
  }

  /** As {@link Writer#commitAsync}. */
  public CompletableFuture<Commit> commitAsync() {
    return writer.commitAsync();
  }

  /** As {@link Writer#uploadAsync}. */
  public CompletableFuture<Void> uploadAsync() {
    return writer.uploadAsync();
  }

  /** As {@link Writer#abort}. */
  public void abort() {
    writer.abort();
  }

  /** Aborts without waiting. Calls in other threads throw {@link DovetailException.Cancelled}. */
  public void cancel() {
    writer.cancel();
  }

  /** Native memory held, in bytes; 0 once closed. It never waits. */
  public long memoryUsed() {
    return writer.memoryUsed();
  }

  /** Cancels the writer, unless it has committed, and releases it. */
  @Override
  public void close() {
    writer.close();
  }
}
