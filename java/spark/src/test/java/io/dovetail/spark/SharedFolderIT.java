package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.SparkException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A path through the working folder leads each process elsewhere, as if it had its own disk. */
class SharedFolderIT {
  @Test
  void aRootThatOnlyTheDriverHasIsRefusedUntilItIsShared(@TempDir Path shared) throws Exception {
    Path ofDriver = Files.createTempDirectory(Files.createDirectories(Path.of("target")), "a b+");
    String root = "/proc/self/cwd/" + ofDriver;
    String roots = ".root=" + shared + ", file://" + root.replace(" ", "%20");
    try (TestSpark spark = TestSpark.cluster(1, 1, roots)) {
      String folder =
          spark.context.parallelize(List.of(0), 1).map(n -> new File("").getAbsolutePath()).first();
      Path ofExecutor = Path.of(folder).resolve(ofDriver);
      assertRefused(spark, root, "exists on the driver's machine, but not on this one");
      assertTrue(Files.notExists(ofExecutor));

      Files.createDirectories(ofExecutor);
      assertRefused(spark, root, "the driver cannot see a file that this executor made there");

      // This fails unless the folder is still empty.
      Files.delete(ofExecutor);
      Files.createSymbolicLink(ofExecutor, ofDriver.toAbsolutePath());
      Numbers.assertComplete(4, Numbers.shuffled(spark, 4, 2).collect());
      Files.delete(ofExecutor);
    }
    Files.delete(ofDriver);
    assertEquals(List.of(), TestSpark.filesUnder(shared));
  }

  @Test
  void aRootUnderTheExecutorsOwnHomeIsRefused(@TempDir Path home, @TempDir Path ofDriver) {
    String path = Path.of(System.getenv("HOME")).relativize(ofDriver).toString();
    Path deepHome = home.resolve(Path.of("/").relativize(Path.of(System.getenv("HOME"))));
    try (TestSpark spark =
        TestSpark.cluster(1, 1, ".root=~/" + path, "spark.executorEnv.HOME=" + deepHome)) {
      String root = deepHome.resolve(path).normalize().toString();
      assertRefused(spark, root, "exists on the driver's machine, but not on this one");
    }
  }

  @Test
  void aRootThatTheJvmCannotSpellStillWorks(@TempDir Path parent) {
    String root = ".root=file://" + parent + "/donn%C3%A9es";
    try (TestSpark spark = TestSpark.cluster(1, 1, root, "spark.executorEnv.LC_ALL=C")) {
      Numbers.assertComplete(4, Numbers.shuffled(spark, 4, 2).collect());
    }
  }

  private static void assertRefused(TestSpark spark, String root, String cause) {
    String message =
        assertThrows(SparkException.class, () -> Numbers.shuffled(spark, 1, 2).collect())
            .getMessage();
    assertTrue(message.contains("root " + root + " is not shared"), message);
    assertTrue(message.contains(cause), message);
  }
}
