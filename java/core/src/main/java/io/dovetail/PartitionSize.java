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
  private final long rows;

  private PartitionSize(long[] numbers, int at) {
    partition = (int) numbers[at];
    storedBytes = numbers[at + 1];
    recordBytes = numbers[at + 2];
    records = numbers[at + 3];
    rows = numbers[at + 4];
  }

  static List<PartitionSize> list(long[] numbers, int from) {
    List<PartitionSize> sizes = new ArrayList<>((numbers.length - from) / 5);
    for (int at = from; at < numbers.length; at += 5) {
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

  /** The sum of the records' lengths. For Arrow, about what the rows take in memory. */
  public long recordBytes() {
    return recordBytes;
  }

  /** The number of records. An Arrow batch is one. */
  public long records() {
    return records;
  }

  /** The number of rows in Arrow batches. Batches that release 0.1.0 wrote count as none. */
  public long rows() {
    return rows;
  }
}
