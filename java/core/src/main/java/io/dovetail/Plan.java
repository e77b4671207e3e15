package io.dovetail;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalLong;

/** What a reader reads: a range of partitions from chosen attempts of some maps. Immutable. */
public final class Plan implements Serializable {
  private static final long serialVersionUID = 1;

  final byte[] bytes;
  private transient volatile long[] facts;

  Plan(byte[] bytes) {
    this.bytes = bytes;
  }

  /** Copies what {@link #toBytes} returned. The bytes are checked when they are first used. */
  public static Plan fromBytes(byte[] bytes) {
    return new Plan(bytes.clone());
  }

  /** Bytes to send to another process, which may be written in C or Rust. */
  public byte[] toBytes() {
    return bytes.clone();
  }

  /** The attempts that it reads from. */
  public List<MapAttempt> attempts() {
    long[] facts = facts();
    List<MapAttempt> attempts = new ArrayList<>(facts.length / 2);
    for (int i = 1; i < facts.length; i += 2) {
      attempts.add(new MapAttempt((int) facts[i], facts[i + 1]));
    }
    return attempts;
  }

  /** The exact bytes that it covers in the store. Always known after {@link Client#split}. */
  public OptionalLong storedBytes() {
    return facts()[0] < 0 ? OptionalLong.empty() : OptionalLong.of(facts()[0]);
  }

  /** The same plan without these maps. */
  public Plan without(int... maps) {
    Library.require();
    return new Plan(Native.planWithout(bytes, maps).blobs[0]);
  }

  private long[] facts() {
    if (facts == null) {
      Library.require();
      facts = Native.describePlan(bytes).numbers;
    }
    return facts;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Plan && Arrays.equals(bytes, ((Plan) other).bytes);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(bytes);
  }
}
