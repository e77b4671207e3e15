package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.apache.commons.io.FileUtils;
import org.apache.spark.api.java.JavaPairRDD;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a driver could not delete is left to the next, and keeps no process from ending. */
class ReapingIT {
  /** It only guards against a hang. */
  private static final Duration LIMIT = Duration.ofMinutes(2);

  @Test
  void aRunningDriverDeletesWhatAKilledOneLeft(@TempDir Path shared) throws Exception {
    try (TestSpark killed = TestSpark.local(".lease.timeout=10s")) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(killed, 3, 2);
      Numbers.assertComplete(3, shuffled.collect());
      Await.until("the root is copied as a kill would leave it", () -> copied(killed.root, shared));
      Numbers.assertComplete(3, shuffled.collect());
    }
    List<Path> left = TestSpark.filesUnder(shared);
    assertEquals(4, left.size(), left.toString());

    try (TestSpark next = TestSpark.local(".root=" + shared, ".lease.timeout=30s")) {
      JavaPairRDD<Integer, String> own = Numbers.shuffled(next, 2, 2);
      Numbers.assertComplete(2, own.collect());
      Await.until("they go", () -> left.stream().noneMatch(Files::exists));
      next.forgetTasks();
      Numbers.assertComplete(2, own.collect());
      assertEquals(0, next.finishedMaps());
    }
  }

  /** A renewal of the lease can come in between. */
  private static boolean copied(Path root, Path copy) {
    return TestSpark.io(
        () -> {
          FileUtils.cleanDirectory(copy.toFile());
          FileUtils.copyDirectory(root.toFile(), copy.toFile());
          List<Path> leases = TestSpark.filesUnder(copy.resolve("leases"));
          return leases.size() == 1 && leases.get(0).endsWith("latest");
        },
        false);
  }

  @Test
  void stoppingDoesNotWaitForAStoreThatHasGone() {
    try (S3Server store = new S3Server();
        TestSpark spark =
            TestSpark.local(S3Settings.of(store, ".retry.timeout=1h", ".lease.timeout"))) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 2, 2);
      Numbers.assertComplete(2, shuffled.collect());
      Await.until("there is a lease", () -> hasLease(store));
      store.fault("status=500");
      assertTimeoutPreemptively(LIMIT, spark::stop);
      assertTrue(hasLease(store));
    }
  }

  private static boolean hasLease(S3Server store) {
    return store.keys().stream().anyMatch(key -> key.contains("/leases/"));
  }
}
