package io.dovetail;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** The exact size of one partition, in one map's output or in a whole shuffle. */
public final class PartitionSize {
  private final int partition;
  private final long storedBytes;
  private final long recordBytes;
  private final long records;

  private PartitionSize(long[] numbers, int at) {
    partition = (int) numbers[at];
    storedBytes = numbers[at + 1];
    recordBytes = numbers[at + 2];
    records = numbers[at + 3];
  }

  static List<PartitionSize> list(long[] numbers, int from) {
    List<PartitionSize> sizes = new ArrayList<>((numbers.length - from) / 4);
    for (int at = from; at < numbers.length; at += 4) {
      sizes.add(new PartitionSize(numbers, at));
    }
    return Collections.unmodifiableList(sizes);
  }

  /** The partition's index. */
  public int partition() {
    return partition;
  }

  /** Bytes in the store, after compression. */
  public long storedBytes() {
    return storedBytes;
  }

  /** The sum of the records' lengths. */
  public long recordBytes() {
    return recordBytes;
  }

  /** The number of records. */
  public long records() {
    return records;
  }
}
