package io.dovetail;

import static io.dovetail.Job.assertFails;
import static io.dovetail.Job.noise;
import static io.dovetail.Job.settings;
import static io.dovetail.Job.write;
import static io.dovetail.testing.FileTree.files;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Collections.singletonList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.dovetail.DovetailException.Internal;
import io.dovetail.DovetailException.InvalidArgument;
import io.dovetail.DovetailException.LimitExceeded;
import io.dovetail.testing.Await;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

class MisuseTest {
  @TempDir Path root;
  private Job job;

  @BeforeEach
  void start() {
    job = new Job(root, 1, 2);
  }

  @AfterEach
  void end() {
    job.close();
  }

  private static void refused(String words, Executable call) {
    assertFails(InvalidArgument.class, words, call);
  }

  @Test
  void badSettingsAreNamed() {
    refused("root", () -> new Client(settings()).close());
    refused("memory", () -> new Client(settings("root", root.toString(), "memory", null)).close());
    refused(
        "m\u00e9moire",
        () -> new Client(settings("root", root.toString(), "m\u00e9moire", "1")).close());
  }

  @Test
  void badArgumentsAreNamed() {
    refused("the map is negative", () -> job.writer(-1, 0));
    refused("partitions is negative", () -> job.tracker.registerShuffle(1, 1, -1));
    refused("backwards", () -> job.tracker.plan(0, 1, 0, 0, 1));
    refused("null", () -> job.tracker.plan(0, null, 0, 1));
    refused("plan", () -> job.client.reader(Plan.fromBytes(job.shuffle.toBytes())));
    refused("location", () -> Location.fromBytes(new byte[0]).map());
    refused("outside", () -> Batch.wrap(new byte[4], 2, new int[] {3}, new int[1], 1));
    refused("at least one", () -> new Batch(8, 0));
    refused("negative", () -> new Batch().reserve(0, -1));
    assertThrows(LimitExceeded.class, () -> job.tracker.registerShuffle(1, Integer.MAX_VALUE, 1));
    CompletableFuture<Location> future = job.client.locateAsync(job.shuffle, -1, 0, 0);
    assertInstanceOf(
        InvalidArgument.class, assertThrows(CompletionException.class, future::join).getCause());
  }

  @Test
  void aRefusedWriteTakesNothing() {
    try (Writer writer = job.writer(0, 0)) {
      byte[] four = new byte[4];
      refused("partition 2", () -> writer.write(2, four, 0, 4));
      refused("partition -1", () -> writer.write(-1, four, 0, 4));
      refused("outside", () -> writer.write(0, four, 1, 4));
      refused("outside", () -> writer.write(0, four, -1, 1));
      refused("outside", () -> writer.write(0, four, Integer.MAX_VALUE, Integer.MAX_VALUE));
      refused("negative", () -> writer.write(0, four, 0, -1));
      refused("null", () -> writer.write(0, null, 0, 0));

      Batch badAtTheEnd = new Batch();
      for (int i = 0; i < 20_000; i++) {
        badAtTheEnd.reserve(0, 100);
      }
      badAtTheEnd.reserve(5, 100);
      refused("partition 5", () -> writer.write(badAtTheEnd));
      badAtTheEnd.partitions()[20_000] = 0;
      badAtTheEnd.lengths()[20_000] = -1;
      refused("outside", () -> writer.write(badAtTheEnd));

      write(writer, 1, "kept".getBytes(UTF_8));
      job.tracker.register(writer.commit().location());
      refused("commit", () -> write(writer, 0, four));
    }
    assertEquals(singletonList("kept"), job.texts(job.planAll()));
  }

  @Test
  void closingTwiceIsHarmlessAndUseAfterItIsAnError() {
    job.publish(0, 0, "x");
    Writer writer = job.writer(0, 1);
    Reader reader = job.reader();
    for (int again = 0; again < 2; again++) {
      writer.close();
      reader.close();
      job.close();
    }
    refused("closed", () -> write(writer, 0, new byte[1]));
    refused("closed", writer::commit);
    refused("closed", () -> reader.read(new Batch()));
    refused("closed", () -> job.tracker.missing(0));
    refused("closed", job.tracker::deleteAll);
    refused("closed", () -> job.writer(0, 2));

    writer.abort();
    writer.abortAsync().join();
    reader.cancel();
    assertEquals(0, writer.memoryUsed() + reader.memoryUsed());
  }

  @Test
  void aHandleOfTheWrongKindIsAnError() {
    refused("is a tracker, not a writer", () -> Native.commit(job.tracker.handle, 0));
    refused("null", () -> Native.counters(0));
  }

  @Test
  void aPanicPoisonsOnlyItsHandleAndAbortsTheUpload() throws Exception {
    try (Writer writer = job.writer(0, 0)) {
      write(writer, 0, noise(20 << 20, 0));
      assertFails(Internal.class, "a test asked for it", () -> Native.panic(writer.handle));
      assertFails(Internal.class, "a test asked for it", writer::commit);
      writer.ready().join();
    }
    Await.until("the upload is removed", () -> files(root).isEmpty());
    job.publish(0, 1, "fine");
    assertEquals(singletonList("fine"), job.texts(job.planAll()));
  }
}
