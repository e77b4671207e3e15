package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.Client;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import io.dovetail.Writer;
import io.dovetail.spark.compat.OutputAddress;
import io.dovetail.spark.merge.Assignment;
import io.dovetail.spark.merge.MergeCoordinator;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.storage.BlockManagerId;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Orders of events that one host cannot stage. */
class MergeCoordinatorIT {
  private static final int MAPS = 64;

  private Client client;
  private Tracker tracker;
  private Shuffle shuffle;
  private MergeCoordinator coordinator;
  private final BlockManagerId[] outputs = new BlockManagerId[MAPS];

  @BeforeEach
  void start(@TempDir Path root) {
    client = new Client(Map.of("root", root.toString(), "merge", "always", "lease.timeout", "off"));
    tracker = Tracker.create(client, "test");
    shuffle = tracker.registerShuffle(0, MAPS, 2);
    coordinator = new MergeCoordinator(client, shuffle);
  }

  @AfterEach
  void stop() {
    tracker.close();
    client.close();
  }

  private void write(int start, int end, long attempt, String holder) {
    for (int map = start; map < end; map++) {
      try (Writer writer = client.writer(shuffle, map, attempt)) {
        writer.write(0, new byte[10], 0, 10);
        outputs[map] = OutputAddress.of(writer.commit().location(), holder);
      }
    }
  }

  /** Does all that is handed out, and returns the maps. */
  private List<Integer> mergeAfter(int... gone) {
    coordinator.want(outputs, gone, 2);
    List<Integer> maps = new ArrayList<>();
    for (Optional<Assignment> merge; (merge = coordinator.take(1)).isPresent(); ) {
      merge.get().locations.forEach(location -> maps.add(location.map()));
      coordinator.merged(1, new byte[0]);
    }
    assertFalse(coordinator.nextChange().isPresent());
    return maps;
  }

  @Test
  void onlyOutputsWithNoCopyAreMergedAndEachAttemptOnce() {
    write(0, 3, 0, null);
    write(3, MAPS, 0, "host:1");
    assertEquals(List.of(0, 1, 2), mergeAfter());
    assertEquals(List.of(), mergeAfter(0, 1, 5));
    assertEquals(List.of(5, 7), mergeAfter(7));
    write(1, 3, 1, null);
    assertEquals(List.of(1, 2), mergeAfter(5, 7));
  }

  @Test
  void aDeadTasksMergeGoesToOneThatWaitsUntilThreeHaveFailedInARow() {
    write(0, 4, 0, null);
    coordinator.want(outputs, new int[0], 2);
    for (long task = 0; task < 3; task++) {
      assertTrue(coordinator.take(task).isPresent());
      assertFalse(coordinator.take(task + 1).isPresent());
      var change = coordinator.nextChange().get();
      coordinator.failed(task + 1);
      assertFalse(change.isDone());
      coordinator.failed(task);
      assertTrue(change.isDone());
    }
    write(4, MAPS, 0, null);
    assertEquals(List.of(), mergeAfter());
  }
}
