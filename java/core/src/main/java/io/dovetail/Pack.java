package io.dovetail;

import java.io.Serializable;
import java.util.Arrays;

/**
 * Where a merge put its result, and what that holds. The engine carries it to its driver.
 * Immutable.
 */
public final class Pack implements Serializable {
  private static final long serialVersionUID = 1;

  final byte[] bytes;

  Pack(byte[] bytes) {
    this.bytes = bytes;
  }

  /** Copies what {@link #toBytes} returned. The bytes are checked when they are first used. */
  public static Pack fromBytes(byte[] bytes) {
    return new Pack(bytes.clone());
  }

  /** Bytes to send to another process, which may be written in C or Rust. */
  public byte[] toBytes() {
    return bytes.clone();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Pack && Arrays.equals(bytes, ((Pack) other).bytes);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(bytes);
  }
}
