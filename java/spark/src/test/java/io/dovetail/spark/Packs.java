package io.dovetail.spark;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Packs among the objects of a local root. */
final class Packs {
  private Packs() {}

  static List<Path> among(List<Path> objects) {
    return objects.stream().filter(Packs::isPack).toList();
  }

  static List<Path> others(List<Path> objects) {
    return objects.stream().filter(object -> !isPack(object)).toList();
  }

  private static boolean isPack(Path object) {
    return object.getFileName().toString().startsWith("pack-");
  }

  /** Leaves no part of it that can be read. */
  static void spoil(Path pack, boolean keepFile) {
    TestSpark.io(
        () ->
            keepFile
                ? Files.write(pack, new byte[(int) Files.size(pack)])
                : Files.deleteIfExists(pack));
  }
}
