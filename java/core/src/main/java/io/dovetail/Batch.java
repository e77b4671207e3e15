package io.dovetail;

import java.util.Arrays;

/**
 * Reusable room for records on their way to a writer or from a reader. The records lie back to back
 * in {@link #data}, from {@link #offset} on. One thread uses a batch at a time.
 *
 * <pre>{@code
 * if (!batch.hasRoom(length)) {
 *   writer.write(batch);
 * }
 * int at = batch.reserve(partition, length);
 * System.arraycopy(row, 0, batch.data(), at, length);
 * }</pre>
 *
 * <p>A record that does not fit moves the batch to a new array, which it lets go of when it is next
 * cleared. So {@code new Batch(0, 1)} reads each record into an array of its own, of exact length.
 */
public final class Batch {
  private static final int MAX_ARRAY_LENGTH = Integer.MAX_VALUE - 8;

  private final byte[] home;
  private final int offset;
  private byte[] data;
  private int[] lengths;
  private int[] partitions;
  private int size;
  private int end;

  // What a write that timed out has already taken.
  int takenRecords;
  int takenBytes;

  /** Makes room for 256 KiB in up to 8,192 records, which stays in the processor's cache. */
  public Batch() {
    this(256 << 10, 8192);
  }

  /** Makes room for so many bytes in up to so many records, which must be at least one. */
  public Batch(int bytes, int records) {
    this(new byte[bytes], 0, new int[records], new int[records]);
  }

  private Batch(byte[] data, int offset, int[] lengths, int[] partitions) {
    if (lengths.length == 0 || lengths.length != partitions.length) {
      throw DovetailException.invalid(
          "a batch needs room for as many lengths as partitions, and at least one, but has "
              + lengths.length
              + " and "
              + partitions.length);
    }
    this.home = data;
    this.data = data;
    this.offset = offset;
    this.end = offset;
    this.lengths = lengths;
    this.partitions = partitions;
  }

  /**
   * Uses the caller's arrays, with no copy. They hold {@code size} records from {@code offset} on;
   * pass a size of 0 to read into them.
   */
  public static Batch wrap(byte[] data, int offset, int[] lengths, int[] partitions, int size) {
    Batch batch = new Batch(data, offset, lengths, partitions);
    checkRange("lengths", lengths.length, 0, size);
    long bytes = 0;
    for (int i = 0; i < size; i++) {
      bytes += checkLength(lengths[i]);
    }
    checkRange("data", data.length, offset, bytes);
    batch.filled(size, (int) bytes);
    return batch;
  }

  /** Whether to add a record of this length before writing. An empty batch always says yes. */
  public boolean hasRoom(int length) {
    return (length <= data.length - end && size < lengths.length) || size == 0;
  }

  /**
   * Adds a record, and returns where in {@link #data} the caller must put its bytes. The batch
   * grows if need be, so call {@link #data} after this.
   */
  public int reserve(int partition, int length) {
    if (checkLength(length) > data.length - end || size == lengths.length) {
      grow(length);
    }
    int at = end;
    lengths[size] = length;
    partitions[size++] = partition;
    end = at + length;
    return at;
  }

  /** Adds a copy of a record. The batch grows if need be. */
  public void add(int partition, byte[] record, int offset, int length) {
    checkRange("record", record.length, offset, length);
    int at = reserve(partition, length);
    System.arraycopy(record, offset, data, at, length);
  }

  /** Forgets the records. */
  public void clear() {
    data = home;
    end = offset;
    size = 0;
    takenRecords = 0;
    takenBytes = 0;
  }

  /** The number of records. */
  public int size() {
    return size;
  }

  /** Whether there are no records. */
  public boolean isEmpty() {
    return size == 0;
  }

  /** The sum of the records' lengths. */
  public int bytes() {
    return end - offset;
  }

  /** The array that holds the records: not a copy. */
  public byte[] data() {
    return data;
  }

  /** Where the first record starts in {@link #data}: 0, unless the batch is wrapped. */
  public int offset() {
    return offset;
  }

  /** Each record's length, in the first {@link #size} entries: not a copy. */
  public int[] lengths() {
    return lengths;
  }

  /** Each record's partition, in the first {@link #size} entries: not a copy. */
  public int[] partitions() {
    return partitions;
  }

  void filled(int records, int bytes) {
    size = records;
    end = offset + bytes;
  }

  /** Makes room for one more record of this length. */
  void grow(int length) {
    long needed = (long) end + length;
    if (needed > MAX_ARRAY_LENGTH) {
      throw DovetailException.limit("a batch of " + needed + " bytes does not fit in an array");
    }
    if (needed > data.length) {
      data = size == 0 ? new byte[(int) needed] : Arrays.copyOf(data, doubled(data.length, needed));
    }
    if (size == lengths.length) {
      lengths = Arrays.copyOf(lengths, doubled(size, size + 1));
      partitions = Arrays.copyOf(partitions, lengths.length);
    }
  }

  private static int doubled(int length, long needed) {
    return (int) Math.max(needed, Math.min(2L * length, MAX_ARRAY_LENGTH));
  }

  private static int checkLength(int length) {
    if (length < 0) {
      throw DovetailException.invalid("a record's length is negative: " + length);
    }
    return length;
  }

  private static void checkRange(String name, int arrayLength, int offset, long length) {
    if (offset < 0 || length < 0 || offset + length > arrayLength) {
      throw DovetailException.invalid(
          "offset "
              + offset
              + " and length "
              + length
              + " lie outside the "
              + name
              + " array of "
              + arrayLength);
    }
  }
}
