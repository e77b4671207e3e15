package io.dovetail;

import java.util.List;
import java.util.OptionalLong;

/** What a writer stored. */
public final class Commit {
  private final Location location;
  private final OptionalLong contentHash;
  private final long spilledBytes;
  private final long peakMemory;
  private final List<PartitionSize> sizes;

  Commit(Reply reply) {
    long[] numbers = reply.numbers;
    location = new Location(reply.blobs[0]);
    contentHash = numbers[0] == 0 ? OptionalLong.empty() : OptionalLong.of(numbers[1]);
    spilledBytes = numbers[2];
    peakMemory = numbers[3];
    sizes = PartitionSize.list(numbers, 4);
  }

  /** What the driver registers. */
  public Location location() {
    return location;
  }

  /** A hash of the records and their partitions that ignores order, if it was asked for. */
  public OptionalLong contentHash() {
    return contentHash;
  }

  /** The partitions that hold records, ascending. */
  public List<PartitionSize> sizes() {
    return sizes;
  }

  /** Bytes that went to local disk on their way. */
  public long spilledBytes() {
    return spilledBytes;
  }

  /** The most native memory that the writer held, in bytes. */
  public long peakMemory() {
    return peakMemory;
  }
}
