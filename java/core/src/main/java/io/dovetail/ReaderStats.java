package io.dovetail;

/** A reader's totals so far. */
public final class ReaderStats {
  private final long[] numbers;

  ReaderStats(Reply reply) {
    numbers = reply.numbers;
  }

  /** Bytes of blocks read from the store. Indexes are left out, so it matches what was written. */
  public long storedBytes() {
    return numbers[0];
  }

  /** Ranges asked of the store. */
  public long requests() {
    return numbers[1];
  }

  /** How long the reader kept its caller waiting for the store. */
  public long waitNanos() {
    return numbers[2];
  }
}
