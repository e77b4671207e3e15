package io.dovetail;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import java.nio.file.Path;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.SimpleFormatter;
import java.util.logging.StreamHandler;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MonitoringTest {
  @TempDir Path root;

  @Test
  void aMeteredClientCountsItsOwnWorkAndLeavesItsParentOpen() throws Exception {
    try (Job job = new Job(root, 2, 1)) {
      job.publish(0, 0, "a");
      Client metered = job.client.metered();
      try (Writer writer = metered.writer(job.shuffle, 1, 0)) {
        writer.commitAsync().get();
      }
      assertEquals(1, metered.counters().get("requests.put"));
      assertTrue(job.client.counters().get("requests.put") >= 2);
      metered.close();
      metered.close();
      assertThrows(DovetailException.InvalidArgument.class, metered::counters);
      job.client.checkAsync().get();
    }
  }

  @Test
  void nativeLinesReachTheLoggerAsText() throws Exception {
    Queue<String> warnings = new ConcurrentLinkedQueue<>();
    Handler handler =
        new StreamHandler() {
          @Override
          public void publish(LogRecord line) {
            if (line.getLevel() == Level.WARNING) {
              warnings.add(new SimpleFormatter().formatMessage(line));
            }
            throw new IllegalStateException("a broken handler must not end the logging");
          }
        };
    Logger logger = Logger.getLogger("io.dovetail");
    logger.addHandler(handler);
    try (Client open = new Client(Job.settings("root", root.toString()))) {
      for (String name : new String[] {"/dev/null/first", "/dev/null/it's {0} \u00e9"}) {
        // Other tests may have used up this kind of line for a while.
        Await.until(
            name + " is logged",
            () -> {
              try (Client broken = new Client(Job.settings("root", name))) {
                assertThrows(DovetailException.class, broken::check);
              }
              return warnings.stream().anyMatch(line -> line.contains(name + " is down"));
            });
      }
      open.check();
    } finally {
      logger.removeHandler(handler);
    }
  }
}
