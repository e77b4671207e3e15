package io.dovetail.trino;

import static io.dovetail.testing.FileTree.files;
import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.pages;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.trino.Engine.Stage;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A coordinator deletes what one before it left. */
class ReapingTest {
  @Test
  void anExchangeThatWasNeverClosedGoesThoughItHadNoLeaseYet(@TempDir Path folder)
      throws IOException {
    Path first = folder.resolve("first");
    Path root = folder.resolve("root");
    Map<String, String> slow = Map.of("root", first.toString(), "lease.timeout", "1h");
    try (Engine killed = new Engine(slow)) {
      Stage stage = killed.stage(1).run(0, 0, pages("left"));
      stage.handles();
      // Out of its reach, as after a kill.
      Files.move(first, root);
      stage.exchange.close();
    }
    List<File> left = files(root);
    left.forEach(file -> age(file, Duration.ofDays(2)));

    try (Engine next = new Engine(Map.of("root", root.toString(), "lease.timeout", "30s"))) {
      Stage live = next.stage(1).run(0, 0, pages("live"));
      Await.until("it is marked", () -> !marks(root).isEmpty());
      assertTrue(left.stream().allMatch(File::exists));
      marks(root).forEach(mark -> age(mark, Duration.ofHours(1)));
      Await.until("it is deleted", () -> left.stream().noneMatch(File::exists));
      assertEquals(pages("live"), readAll(live.source()));
      live.exchange.close();
      Support.awaitEmpty(root);
    }
  }

  private static List<File> marks(Path root) {
    return files(root.resolve("marks")).stream().filter(f -> f.getName().equals("latest")).toList();
  }

  private static void age(File file, Duration by) {
    assertTrue(file.setLastModified(System.currentTimeMillis() - by.toMillis()));
  }
}
