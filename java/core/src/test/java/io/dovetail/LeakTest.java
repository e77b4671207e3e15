package io.dovetail;

import static io.dovetail.testing.FileTree.files;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.DovetailException.OutputLost;
import io.dovetail.testing.Await;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LeakTest {
  @TempDir Path root;

  @Test
  void tenThousandReadsLeaveThreadsDescriptorsAndMemoryFlat() throws Exception {
    try (Job job = new Job(root, 2, 1)) {
      job.publish(1, 0, "lost");
      assertTrue(files(root).get(0).delete());
      job.publish(0, 0, "one", "two", "three");
      Plan good = job.tracker.plan(0, 0, 1, 0, 1);
      Plan lost = job.tracker.plan(0, 1, 2, 0, 1);

      read(job, good, lost, 3000);
      Usage before = new Usage();
      read(job, good, lost, 10_000);
      Await.until("memory is given back", () -> job.memoryUsed() == 0);
      new Usage().assertCloseTo(before);
    }
  }

  /** A third are drained, a third stop early, and a third throw. */
  private static void read(Job job, Plan good, Plan lost, int count) {
    Batch batch = new Batch(16, 1);
    for (int i = 0; i < count; i++) {
      try (Reader reader = job.client.reader(i % 3 == 2 ? lost : good)) {
        if (i % 3 == 2) {
          assertThrows(OutputLost.class, () -> reader.read(batch));
          continue;
        }
        assertTrue(reader.read(batch));
        while (i % 3 == 0 && reader.read(batch)) {
          assertEquals(1, batch.size());
        }
      }
    }
  }

  @Test
  void closedClientsLeaveNoThreadsOrDescriptors() throws Exception {
    Usage before = new Usage();
    for (int i = 0; i < 50; i++) {
      try (Job job = new Job(root, 1, 1)) {
        job.publish(0, 0, "x");
        job.tracker.deleteAllAsync().join();
      }
    }
    Await.until("threads end", () -> new Usage().threads <= before.threads + Usage.SLACK);
    Await.until("files close", () -> new Usage().descriptors <= before.descriptors + Usage.SLACK);
  }

  private static final class Usage {
    /** Pools grow and shrink by a few. */
    static final int SLACK = 8;

    final long threads = status("Threads:");
    final long residentKib = status("VmRSS:");
    final long descriptors = new File("/proc/self/fd").list().length;

    Usage() throws IOException {}

    void assertCloseTo(Usage before) {
      assertTrue(threads <= before.threads + SLACK, before.threads + " threads became " + threads);
      assertTrue(
          descriptors <= before.descriptors + SLACK,
          before.descriptors + " descriptors became " + descriptors);
      // Under 1 KiB a read, which leaves room for the JIT compiler.
      assertTrue(
          residentKib < before.residentKib + 8192,
          before.residentKib + " KiB became " + residentKib);
    }

    private static long status(String field) throws IOException {
      String line =
          Files.readAllLines(Paths.get("/proc/self/status")).stream()
              .filter(text -> text.startsWith(field))
              .findFirst()
              .get();
      return Long.parseLong(line.replaceAll("\\D", ""));
    }
  }
}
