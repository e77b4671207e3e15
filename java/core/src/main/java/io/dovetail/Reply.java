package io.dovetail;

/** What a native call returns. {@code src/ffi/handles/reply.rs} lays out each kind of value. */
final class Reply {
  final long[] numbers;
  final byte[][] blobs;

  /** Called by the native library. */
  Reply(long[] numbers, byte[][] blobs) {
    this.numbers = numbers;
    this.blobs = blobs;
  }

  int[] ints() {
    int[] ints = new int[numbers.length];
    for (int i = 0; i < ints.length; i++) {
      ints[i] = (int) numbers[i];
    }
    return ints;
  }
}
