package io.dovetail;

import java.io.Serializable;
import java.util.Arrays;

/** What the driver tells tasks about a shuffle: where its objects go, and its shape. Immutable. */
public final class Shuffle implements Serializable {
  private static final long serialVersionUID = 1;

  final byte[] bytes;
  private transient volatile long[] facts;

  Shuffle(byte[] bytes) {
    this.bytes = bytes;
  }

  /** Copies what {@link #toBytes} returned. The bytes are checked when they are first used. */
  public static Shuffle fromBytes(byte[] bytes) {
    return new Shuffle(bytes.clone());
  }

  /** Bytes to send to another process, which may be written in C or Rust. */
  public byte[] toBytes() {
    return bytes.clone();
  }

  /** The id that it was registered under. */
  public int id() {
    return (int) facts()[0];
  }

  /** The number of maps. */
  public int maps() {
    return (int) facts()[1];
  }

  /** The number of partitions. */
  public int partitions() {
    return (int) facts()[2];
  }

  private long[] facts() {
    if (facts == null) {
      Library.require();
      facts = Native.describeShuffle(bytes).numbers;
    }
    return facts;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Shuffle && Arrays.equals(bytes, ((Shuffle) other).bytes);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(bytes);
  }
}
