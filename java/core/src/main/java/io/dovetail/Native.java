package io.dovetail;

import java.nio.charset.StandardCharsets;

/**
 * The native library's calls. Timeouts are in nanoseconds and text is UTF-8. A method whose name
 * starts with "start" returns the handle of a running operation.
 */
final class Native {
  /** Raised with each change to this class, together with its twin in {@code src/ffi/jni}. */
  static final int ABI_VERSION = 10;

  static final long READ_PENDING = -1;
  static final long READ_END = -2;

  private Native() {}

  static byte[] utf8(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static native int abiVersion();

  /** Binds the other methods, and fails if a signature differs. */
  static native void bind();

  static native void free(long handle);

  static native void cancel(long handle);

  /** Queues the handle for {@link #nextReady} once it can make progress; false if closed. */
  static native boolean watch(long handle);

  static native boolean isOpen(long handle);

  static native long memoryUsed(long handle);

  /** Null while the operation runs. */
  static native Reply waitFor(long operation, long timeout);

  /** For tests: panics while using the handle. */
  static native void panic(long handle);

  static native Reply describeShuffle(byte[] shuffle);

  static native Reply describeLocation(byte[] location);

  static native Reply describePlan(byte[] plan);

  static native Reply planWithout(byte[] plan, int[] maps);

  static native long newClient(byte[][] namesAndValues);

  static native Reply resolveSettings(byte[][] namesAndValues);

  /** 1 for on, 0 for off, and -1 for a blank value. */
  static native int parseSwitch(byte[] value);

  static native Reply fillInVariables(byte[] value);

  /** 0 if no handle became ready in time. */
  static native long nextReady(long client, long timeout);

  static native Reply counters(long client);

  static native long meteredClient(long client);

  static native long confidentialClient(long client);

  static native long labelledClient(long client, byte[][] namesAndValues);

  /** Null if no line came in time. */
  static native Reply nextLogLine(long timeout);

  static native long startCheck(long client);

  static native long startLocate(
      long client, byte[] shuffle, int map, long attempt, long nonce, int inlineBytes);

  static native long inlineSize(long client);

  static native long startSplit(long client, byte[] plan, long maxBytes);

  /** With an {@code arrowSchema} other than 0, it is a writer of Arrow batches. */
  static native long newWriter(
      long client,
      byte[] shuffle,
      int map,
      long attempt,
      int fixedWidth,
      boolean precompressed,
      boolean contentHash,
      boolean hasNonce,
      long nonce,
      int inlineBytes,
      boolean uploadBehind,
      long arrowSchema);

  static native boolean writeRecord(
      long writer, int partition, byte[] data, int offset, int length, long timeout);

  /** What was taken: bytes in the high half, records in the low. */
  static native long writeBatch(
      long writer,
      byte[] data,
      int offset,
      int[] lengths,
      int[] partitions,
      int first,
      int count,
      long timeout);

  /** Null while the upload runs. */
  static native Reply commit(long writer, long timeout);

  /** 0 if the writer is closed. */
  static native long startAbort(long writer);

  static native long newReader(long client, byte[][] plans);

  /**
   * {@link #READ_PENDING}, {@link #READ_END}, or bytes in the high half and records in the low.
   * With no records, the bytes are what the next one needs.
   */
  static native long read(
      long reader, byte[] data, int offset, int[] lengths, int[] partitions, long timeout);

  static native Reply readerStats(long reader);

  /** Whether the array was taken in time. If {@code partitions} is null, all rows go to one. */
  static native boolean writeArrow(
      long writer, long schema, long array, int partition, int[] partitions, long timeout);

  /** Whether the last array has been copied and released. */
  static native boolean finishArrow(long writer, long timeout);

  /** Does nothing if the array was taken. */
  static native void releaseArrowArray(long array);

  static native long newArrowReader(long client, byte[][] plans);

  static native boolean readArrowSchema(long reader, long schema, long timeout);

  /** {@link #READ_PENDING}, {@link #READ_END}, or the batch's partition. */
  static native long readArrow(long reader, long array, long timeout);

  static native Reply arrowReaderStats(long reader);

  static native long newTracker(long client, byte[] application);

  static native long mirror(long client, byte[] shuffle);

  static native long restore(long client, byte[] snapshot);

  static native long startLoad(long client, byte[] name);

  static native long startLoadFor(long client, byte[] name, byte[] application);

  static native long newReaper(long client);

  static native long reaperTracker(long reaper, byte[] application);

  static native Reply application(long tracker);

  static native Reply registerShuffle(
      long tracker, int id, int maps, int partitions, boolean onlyDescribe);

  static native Reply shuffle(long tracker, int id);

  static native Reply shuffles(long tracker);

  static native boolean register(long tracker, byte[] location, byte[] metadata);

  static native void replace(long tracker, byte[] location, byte[] metadata);

  static native boolean unregister(long tracker, int shuffle, int map, long attempt);

  static native Reply output(long tracker, int shuffle, int map);

  static native Reply missing(long tracker, int shuffle);

  static native Reply planRange(
      long tracker, int shuffle, int startMap, int endMap, int startPartition, int endPartition);

  static native Reply planList(
      long tracker, int shuffle, int[] maps, int startPartition, int endPartition);

  static native Reply snapshot(long tracker);

  static native long startSizes(long tracker, int shuffle);

  static native long startVerify(long tracker, int shuffle);

  static native long startRelocate(long tracker);

  static native long startSave(long tracker, byte[] name);

  static native long startDeleteSnapshot(long tracker, byte[] name);

  static native long startDeleteShuffle(long tracker, int shuffle);

  static native long startDeleteAll(long tracker);

  static native long startMerge(long client, byte[][] locations, int start, int end);

  static native boolean mayMerge(long tracker, int shuffle);

  static native Reply proposeMerge(long tracker, int shuffle, int readers, boolean isNow);

  static native void registerPack(long tracker, byte[] pack);

  static native Reply packs(long tracker, int shuffle);

  static native long newCopies(long client);

  /** Null if none came in time. */
  static native Reply nextPeerRequest(long copies, long timeout);

  /** A null answer sends the reader to the store. */
  static native void answerPeerRequest(long copies, long number, byte[] answer);

  static native Reply servePeer(long copies, byte[] message);

  static native void dropCopies(long copies, byte[] shuffle);

  static native long newReaderWithPeers(long client, byte[] plan, int[] maps, int[] peers);

  static native Reply missedCopies(long reader);

  static native boolean isUploading(long writer);

  static native boolean keepsCopy(long writer);

  /** 0 if the commit left no upload to wait for. */
  static native long startUploadWait(long writer);

  static native void cancelUpload(long writer);
}
