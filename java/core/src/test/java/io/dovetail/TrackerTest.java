package io.dovetail;

import static io.dovetail.Job.noise;
import static io.dovetail.Job.settings;
import static io.dovetail.Job.write;
import static io.dovetail.testing.FileTree.files;
import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static java.util.Collections.singletonList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.DovetailException.OutputLost;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TrackerTest {
  @TempDir Path root;

  @Test
  void theFirstAttemptWinsUntilItIsReplaced() {
    try (Job job = new Job(root, 2, 1)) {
      Location first = job.publish(1, 1, "first");
      Location second = job.publish(1, 2, "second");
      assertFalse(job.tracker.unregister(0, 1, 1));
      assertTrue(job.tracker.unregister(0, 1, 2));
      assertFalse(job.tracker.output(0, 1).isPresent());

      assertTrue(job.tracker.register(first, new byte[] {9}));
      assertFalse(job.tracker.register(second));
      assertArrayEquals(new byte[] {9}, job.tracker.output(0, 1).get().metadata());
      assertEquals(singletonList("first"), job.texts(job.tracker.plan(0, new int[] {1}, 0, 1)));
      job.tracker.replace(second);
      assertEquals(singletonList("second"), job.texts(job.tracker.plan(0, 1, 2, 0, 1)));

      assertArrayEquals(new int[] {0}, job.tracker.missing(0));
      assertEquals(0, assertThrows(OutputLost.class, job::planAll).output().get().map());
    }
  }

  @Test
  void aResultThatComesAsItsFutureIsCancelledIsDiscarded() throws Exception {
    try (Client client = new Client(settings("root", root.toString()))) {
      Thread caller = Thread.currentThread();
      CompletableFuture<String> discarded = new CompletableFuture<>();
      CompletableFuture<Future<String>> started = new CompletableFuture<>();
      Operation<String> operation =
          new Operation<>(
              client.dispatcher,
              () -> Native.startCheck(client.handle),
              reply ->
                  Thread.currentThread() != caller && started.join().cancel(true) ? "late" : "");
      Future<String> future;
      do {
        // One that ends before it returns has no future to cancel yet.
        future = operation.future(discarded::complete);
      } while (future.isDone());
      started.complete(future);
      assertEquals("late", discarded.get(1, TimeUnit.MINUTES));
    }
  }

  @Test
  void valuesCrossProcessesAsBytesOrSerialised() throws Exception {
    try (Job job = new Job(root, 2, 3);
        Client other = new Client(settings("root", root.toString()))) {
      Shuffle shuffle = serialised(job.shuffle);
      assertEquals(asList(0, 2, 3), asList(shuffle.id(), shuffle.maps(), shuffle.partitions()));
      Location location = Location.fromBytes(job.publish(1, -5, "b").toBytes());
      assertEquals(
          asList(0, 1, -5L), asList(location.shuffle(), location.map(), location.attempt()));
      try (Tracker mirror = Tracker.mirror(other, shuffle)) {
        mirror.replace(location);
        mirror.replace(serialised(job.publish(0, 0, "a")));
        Plan plan = serialised(mirror.plan(0, 0, 2, 0, 3)).without(0);
        assertEquals(singletonList(new MapAttempt(1, -5)), plan.attempts());
        assertEquals(singletonList("b"), job.texts(plan));
      }
    }
  }

  @SuppressWarnings("unchecked")
  private static <T> T serialised(T value) throws Exception {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(value);
    }
    return (T) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
  }

  @Test
  void aLocatedOutputSplitsIntoPiecesInOrder() {
    try (Job job = new Job(root, 1, 1)) {
      try (Writer writer = job.client.writer(job.shuffle, 0, 3, WriterOptions.DEFAULT.nonce(-9))) {
        for (int i = 0; i < 24; i++) {
          write(writer, 0, noise(500_000, i));
        }
        writer.commitAsync().join();
      }
      job.tracker.register(job.client.locateAsync(job.shuffle, 0, 3, -9).join());
      assertThrows(OutputLost.class, () -> job.client.locate(job.shuffle, 0, 3, 1));

      List<Plan> pieces = job.client.split(job.planAll(), 4 << 20);
      assertTrue(pieces.size() > 1);
      int seen = 0;
      for (Plan piece : pieces) {
        assertTrue(piece.storedBytes().getAsLong() > 0);
        for (byte[] record : job.read(piece)) {
          assertArrayEquals(noise(500_000, seen++), record);
        }
      }
      assertEquals(24, seen);
    }
  }

  @Test
  void aSnapshotStaysItsApplications() {
    try (Job job = new Job(root, 1, 1);
        Tracker other = Tracker.create(job.client, "other");
        Reaper reaper = new Reaper(job.client)) {
      job.publish(0, 0, "kept");
      job.tracker.save("last");
      String owner = job.tracker.application();
      assertThrows(DovetailException.InvalidArgument.class, () -> other.save("last"));
      assertThrows(
          DovetailException.InvalidArgument.class,
          () -> Tracker.loadFor(job.client, "last", "other"));
      try (Tracker loaded = Tracker.loadForAsync(job.client, "last", owner).join().get();
          Tracker disposable = reaper.tracker("query")) {
        assertEquals(owner, loaded.application());
        assertTrue(disposable.application().startsWith("query-"));
      }
    }
  }

  @Test
  void aSnapshotOutlivesItsTrackerAndShowsWhatWasLost() {
    try (Job job = new Job(root, 2, 1)) {
      job.publish(1, 0, "lost");
      assertTrue(files(root).get(0).delete());
      job.publish(0, 0, "kept");
      job.tracker.save("last");
      try (Tracker loaded = Tracker.loadAsync(job.client, "last").join().get();
          Tracker restored = Tracker.restore(job.client, job.tracker.snapshot())) {
        assertArrayEquals(new int[] {1}, loaded.verify(0));
        assertEquals(singletonList("kept"), job.texts(loaded.plan(0, 0, 1, 0, 1)));
        assertArrayEquals(new int[] {0}, restored.shuffles());
        assertEquals(job.shuffle, restored.shuffle(0));
        loaded.deleteShuffle(0);
        loaded.deleteSnapshot("last");
      }
      assertFalse(Tracker.load(job.client, "last").isPresent());
      assertEquals(emptyList(), files(root));
    }
  }

  @Test
  void outputsMoveOffADrainingRoot() {
    Path old = root.resolve("old");
    try (Job before = new Job(old, 1, 1);
        Job after =
            new Job(settings("root", root + "/new", "draining-root", old.toString()), 1, 1)) {
      before.publish(0, 0, "moved");
      after.client.check();
      try (Tracker tracker = Tracker.restore(after.client, before.tracker.snapshot())) {
        assertEquals(1, tracker.relocate());
        files(old).forEach(File::delete);
        assertEquals(singletonList("moved"), after.texts(tracker.plan(0, 0, 1, 0, 1)));
        tracker.deleteAllAsync().join();
        assertEquals(emptyList(), files(root));
      }
    }
  }
}
