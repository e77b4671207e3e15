package io.dovetail;

import java.io.Serializable;
import java.util.Arrays;

/**
 * Where the output of one attempt of one map is. The engine carries it to its driver. Immutable.
 */
public final class Location implements Serializable {
  private static final long serialVersionUID = 1;

  final byte[] bytes;
  private transient volatile long[] facts;

  Location(byte[] bytes) {
    this.bytes = bytes;
  }

  /** Copies what {@link #toBytes} returned. The bytes are checked when they are first used. */
  public static Location fromBytes(byte[] bytes) {
    return new Location(bytes.clone());
  }

  /** Bytes to send to another process, which may be written in C or Rust. */
  public byte[] toBytes() {
    return bytes.clone();
  }

  /** The shuffle's id. */
  public int shuffle() {
    return (int) facts()[0];
  }

  /** The map's index in its shuffle. */
  public int map() {
    return (int) facts()[1];
  }

  /** The engine's number for the attempt. */
  public long attempt() {
    return facts()[2];
  }

  /** Whether it holds the output itself, so that reading it asks no store. */
  public boolean isInline() {
    return facts()[3] != 0;
  }

  private long[] facts() {
    if (facts == null) {
      Library.require();
      facts = Native.describeLocation(bytes).numbers;
    }
    return facts;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Location && Arrays.equals(bytes, ((Location) other).bytes);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(bytes);
  }
}
