package io.dovetail.trino.suites;

import static io.trino.testing.assertions.Assert.assertEventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.airlift.units.Duration;
import java.io.File;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Looks at a root folder while the cluster changes it. */
final class Spool {
  private Spool() {}

  static void awaitEmpty(Path root) {
    assertEventually(
        new Duration(3, TimeUnit.MINUTES), () -> assertThat(files(root.toFile())).isEmpty());
  }

  private static Stream<File> files(File file) {
    File[] children = file.listFiles();
    return children == null
        ? Stream.of(file).filter(File::isFile)
        : Arrays.stream(children).flatMap(Spool::files);
  }
}
