package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.Client;
import io.dovetail.Merge;
import io.dovetail.Shuffle;
import io.dovetail.Writer;
import io.dovetail.spark.merge.MergeCoordinator;
import io.dovetail.spark.task.DovetailHandle;
import java.util.Optional;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkEnv;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Orders of events that one host cannot stage: Spark never speculates on a task's own host. */
class MergeCoordinatorIT {
  private static final int MAPS = 80;
  private static final int GROUP = 16;

  private TestSpark spark;
  private Client client;
  private Shuffle shuffle;
  private MergeCoordinator coordinator;

  @BeforeEach
  void start() {
    spark = TestSpark.local(".merge=always");
    client = ((DovetailShuffleManager) SparkEnv.get().shuffleManager()).client().get();
    var dependency = Numbers.dependency(Numbers.shuffled(spark, MAPS, 2));
    shuffle = DovetailHandle.shuffle(dependency.shuffleHandle());
    ((MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker())
        .registerShuffle(shuffle.id(), MAPS, 2);
    coordinator = new MergeCoordinator(client, shuffle, bytes -> 2);
  }

  @AfterEach
  void stop() {
    coordinator.close();
    spark.close();
  }

  private Optional<Merge> commit(int map, long task) {
    try (Writer writer = client.writer(shuffle, map, task)) {
      writer.write(0, new byte[10], 0, 10);
      return coordinator.committed(writer.commit().location(), 10, 0);
    }
  }

  /** Returns what the group's last task is given. */
  private Optional<Merge> commitGroup(int group) {
    Optional<Merge> merge = Optional.empty();
    for (int map = group * GROUP; map < (group + 1) * GROUP; map++) {
      merge = commit(map, map);
    }
    return merge;
  }

  @Test
  void aSpeculativeTwinNeitherRepeatsAMergeNorDisplacesItsRival() {
    commit(0, 100);
    Merge merge = commitGroup(0).get();
    assertEquals(100, merge.locations().get(0).attempt());
    assertFalse(commit(GROUP - 1, 101).isPresent());

    coordinator.taskDied(GROUP - 1, GROUP - 1);
    assertEquals(merge, commit(GROUP - 1, 102).get());
    coordinator.taskDied(GROUP - 1, 102);
    assertFalse(
        commit(GROUP - 1, 103).isPresent(), "a merge that kills tasks must not fail the job");
  }

  @Test
  void mergingStopsAfterThreeFailuresInARow() {
    for (int group = 0; group < 3; group++) {
      assertTrue(commitGroup(group).isPresent());
      coordinator.mergeFailed((group + 1) * GROUP - 1);
    }
    assertFalse(commitGroup(3).isPresent());
  }
}
