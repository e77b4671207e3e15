package io.dovetail.testing;

import java.io.File;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Lists a folder while others change it, which Files.walk cannot. It compiles as Java 8. */
public final class FileTree {
  private FileTree() {}

  public static List<File> files(Path folder) {
    return walk(folder.toFile()).collect(Collectors.toList());
  }

  private static Stream<File> walk(File file) {
    File[] children = file.listFiles();
    return children == null
        ? Stream.of(file).filter(File::isFile)
        : Arrays.stream(children).flatMap(FileTree::walk);
  }
}
