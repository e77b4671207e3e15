package io.dovetail;

import static io.dovetail.Job.assertFails;
import static io.dovetail.Job.settings;
import static io.dovetail.testing.FileTree.files;
import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static java.util.Collections.singletonList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.DovetailException.InvalidArgument;
import java.io.File;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MergeTest {
  @TempDir Path root;

  @Test
  void aProposedMergeMakesAPackThatServesItsMaps() throws Exception {
    try (Job job = new Job(settings("root", root.toString(), "merge", "always"), 3, 3)) {
      assertTrue(job.tracker.mayMerge(0));
      Location first = job.publish(0, 0, "a");
      Location second = job.publish(1, 0, "b");
      assertFalse(job.tracker.proposeMerge(0, 3).isPresent());
      Location third = job.publish(2, 0, "c");
      Merge merge = job.tracker.proposeMerge(0, 3).get();
      assertEquals(asList(first, second, third), merge.locations());
      assertEquals(asList(0, 3), asList(merge.startPartition(), merge.endPartition()));

      List<File> mapObjects = files(root);
      Pack pack = job.client.mergeAsync(merge.locations(), 0, 3).get();
      job.tracker.registerPack(Pack.fromBytes(pack.toBytes()));
      assertEquals(singletonList(pack), job.tracker.packs(0));
      mapObjects.forEach(object -> assertTrue(object.delete()));
      assertEquals(asList("a", "b", "c"), job.texts(job.planAll()));

      job.publish(2, 1, "rerun");
      assertEquals(asList("a", "b", "rerun"), job.texts(job.planAll()));
    }
  }

  @Test
  void badArgumentsAreRefused() {
    try (Job job = new Job(root, 2, 3)) {
      List<Location> one = singletonList(job.publish(0, 0, "a"));
      assertFalse(job.tracker.mayMerge(0));
      assertFails(InvalidArgument.class, "needs a", () -> job.client.merge(emptyList(), 0, 3));
      assertFails(InvalidArgument.class, "negative", () -> job.client.merge(one, -1, 3));
      assertFails(InvalidArgument.class, "negative", () -> job.tracker.proposeMerge(0, -1));
      Pack junk = Pack.fromBytes(one.get(0).toBytes());
      assertFails(InvalidArgument.class, "valid pack", () -> job.tracker.registerPack(junk));
    }
  }
}
