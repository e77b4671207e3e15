package io.dovetail.spark;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** What can happen to an object in a local root. */
enum Damage {
  /** In a block, where a look at the footer cannot see it. */
  FLIPPED,
  CUT,
  DELETED;

  void applyTo(Path object) {
    TestSpark.io(
        () -> {
          byte[] bytes = Files.readAllBytes(object);
          bytes[bytes.length / 4] ^= 0x10;
          return switch (this) {
            case FLIPPED -> Files.write(object, bytes);
            case CUT -> Files.write(object, Arrays.copyOf(bytes, bytes.length / 4));
            case DELETED -> Files.deleteIfExists(object);
          };
        });
  }

  static int mapOf(Path object) {
    return Integer.parseInt(object.getFileName().toString().split("-")[0]);
  }
}
