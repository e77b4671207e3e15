package io.dovetail.workloads;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** Looks at folders in which Spark may be deleting files at the same time. */
final class Folders {
  private Folders() {}

  /** Every file and folder below this one. */
  static List<File> contents(Path folder) {
    return below(folder.toFile()).toList();
  }

  static long bytes(Path folder) {
    return below(folder.toFile()).filter(File::isFile).mapToLong(File::length).sum();
  }

  static void delete(Path folder) throws IOException {
    for (File file : contents(folder)) {
      Files.deleteIfExists(file.toPath());
    }
    Files.deleteIfExists(folder);
  }

  /** A folder comes after what it holds. */
  private static Stream<File> below(File folder) {
    return Stream.ofNullable(folder.listFiles())
        .flatMap(Arrays::stream)
        .flatMap(entry -> Stream.concat(below(entry), Stream.of(entry)));
  }
}
