package io.dovetail;

import static io.dovetail.Job.noise;
import static io.dovetail.Job.settings;
import static io.dovetail.Job.write;
import static io.dovetail.testing.FileTree.files;
import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static java.util.Collections.singletonList;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.DovetailException.InvalidArgument;
import io.dovetail.DovetailException.OutputLost;
import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.io.File;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The forms that return a future give the result, or fail the future with the cause. */
class FuturesTest {
  @TempDir Path root;

  @Test
  void splitAsyncGivesEveryRecordInOrder() {
    try (Job job = new Job(root, 1, 1)) {
      try (Writer writer = job.writer(0, 0)) {
        for (int i = 0; i < 24; i++) {
          write(writer, 0, noise(500_000, i));
        }
        job.tracker.register(writer.commit().location());
      }
      List<Plan> pieces = job.client.splitAsync(job.planAll(), 4 << 20).join();
      assertTrue(pieces.size() > 1);
      int seen = 0;
      for (Plan piece : pieces) {
        for (byte[] record : job.read(piece)) {
          assertArrayEquals(noise(500_000, seen++), record);
        }
      }
      assertEquals(24, seen);
      assertEquals(emptyList(), job.client.splitAsync(job.planAll().without(0), 4 << 20).join());
    }
  }

  @Test
  void sizesAsyncSumsTheOutputsAndLeavesOutEmptyPartitions() {
    try (Job job = new Job(root, 2, 3)) {
      job.publish(0, 0, "one", "two");
      try (Writer writer = job.writer(1, 0)) {
        write(writer, 0, new byte[4]);
        write(writer, 2, new byte[7]);
        job.tracker.register(writer.commit().location());
      }
      List<PartitionSize> sizes = job.tracker.sizesAsync(0).join();
      assertEquals(asList(0, 2), sizes.stream().map(PartitionSize::partition).collect(toList()));
      assertEquals(asList(3L, 1L), sizes.stream().map(PartitionSize::records).collect(toList()));
      job.tracker.deleteShuffle(0);
      assertFails(OutputLost.class, job.tracker.sizesAsync(0));
    }
  }

  @Test
  void relocateAsyncCountsWhatItMoved() {
    Path old = root.resolve("old");
    try (Job before = new Job(old, 2, 1);
        Job after =
            new Job(settings("root", root + "/new", "draining-root", old.toString()), 1, 1)) {
      before.publish(0, 0, "first");
      before.publish(1, 0, "second");
      try (Tracker tracker = Tracker.restore(after.client, before.tracker.snapshot())) {
        assertEquals(2, tracker.relocateAsync().join());
        assertEquals(0, tracker.relocateAsync().join());
        files(old).forEach(File::delete);
        assertEquals(singletonList("first"), after.texts(tracker.plan(0, 0, 1, 0, 1)));
        assertEquals(singletonList("second"), after.texts(tracker.plan(0, 1, 2, 0, 1)));
      }
    }
  }

  @Test
  void saveAsyncAndDeleteSnapshotAsyncReturnBeforeTheStoreAnswers() {
    try (S3Server store = new S3Server();
        Job job = new Job(store, 1, 1)) {
      job.publish(0, 0, "kept");
      joinOnceHeld(store, () -> job.tracker.saveAsync("last"));
      try (Tracker loaded = Tracker.load(job.client, "last").get()) {
        assertEquals(singletonList("kept"), job.texts(loaded.plan(0, 0, 1, 0, 1)));
      }
      joinOnceHeld(store, () -> job.tracker.deleteSnapshotAsync("last"));
      assertFalse(Tracker.load(job.client, "last").isPresent());
    }
  }

  @Test
  void anotherApplicationsSnapshotFailsBothFutures() {
    try (Job job = new Job(root, 1, 1);
        Tracker other = Tracker.create(job.client, "other")) {
      job.publish(0, 0, "kept");
      job.tracker.save("last");
      assertFails(InvalidArgument.class, other.saveAsync("last"));
      assertFails(InvalidArgument.class, other.deleteSnapshotAsync("last"));
      try (Tracker loaded = Tracker.load(job.client, "last").get()) {
        assertEquals(job.tracker.application(), loaded.application());
      }
    }
  }

  private static void joinOnceHeld(S3Server store, Supplier<CompletableFuture<Void>> call) {
    Await.until("no request is held", () -> store.count("held") == 0);
    store.fault("hold");
    CompletableFuture<Void> future = call.get();
    store.awaitHeld();
    assertFalse(future.isDone());
    store.clear();
    future.join();
  }

  private static void assertFails(Class<? extends Throwable> cause, CompletableFuture<?> future) {
    assertInstanceOf(cause, assertThrows(ExecutionException.class, future::get).getCause());
  }
}
