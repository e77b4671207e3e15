package io.dovetail;

import static io.dovetail.Job.noise;
import static io.dovetail.Job.records;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Arrays.asList;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.DovetailException.Cancelled;
import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Timeouts, futures and cancellation, against a store that answers only when told to. */
class WaitingTest {
  private S3Server store;
  private Job job;

  @BeforeEach
  void start() {
    store = new S3Server();
    job = new Job(store, 1, 1, "memory", "32MiB", "compression", "none");
    job.publish(0, 0, "record");
    store.fault("hold");
  }

  @AfterEach
  void end() {
    store.clear();
    job.close();
    store.close();
  }

  @Test
  void aPendingReadIsNotTheEnd() {
    try (Reader reader = job.reader()) {
      Batch batch = new Batch();
      assertEquals(Reader.Status.PENDING, reader.read(batch, 0, SECONDS));
      assertEquals(Reader.Status.PENDING, reader.read(batch, 120, MILLISECONDS));
      CompletableFuture<Void> ready = reader.ready();
      reader.ready().cancel(true);
      store.clear();
      ready.join();
      while (reader.read(batch, 0, SECONDS) == Reader.Status.PENDING) {
        reader.ready().join();
      }
      assertEquals("record", new String(records(batch).get(0), UTF_8));
      assertFalse(reader.read(batch));
    }
  }

  @Test
  void aFullWriterTakesWholeRecordsOrNoneAndGoesOnLater() {
    int length = 1_500_000;
    int written = 0;
    try (Writer writer = job.writer(0, 1)) {
      while (writer.write(0, noise(length, written), 0, length, 200, MILLISECONDS)) {
        assertTrue(++written < 100, "the writer never pushed back");
      }
      assertTrue(writer.memoryUsed() > length);
      Batch batch = new Batch();
      for (int i = 0; i < 12; i++) {
        batch.add(0, noise(length, written++), 0, length);
      }
      assertFalse(writer.write(batch, 0, SECONDS));
      store.clear();
      do {
        writer.ready().join();
      } while (!writer.write(batch, 0, SECONDS));
      job.tracker.replace(writer.commitAsync().join().location());
    }
    try (Reader reader = job.reader()) {
      Batch batch = new Batch(0, 1);
      for (int i = 0; i < written; i++) {
        assertTrue(reader.read(batch));
        assertArrayEquals(noise(length, i), batch.data());
      }
      assertFalse(reader.read(batch));
    }
  }

  @Test
  void aBatchThatWasWrittenInPartIsNeverCommitted() {
    int length = 500_000;
    Batch batch = new Batch();
    for (int i = 0; i < 128; i++) {
      batch.add(0, noise(length, i), 0, length);
    }
    try (Writer writer = job.writer(0, 1)) {
      assertFalse(writer.write(batch, 10, MILLISECONDS));
      store.clear();
      batch.clear();
      for (int i = 0; i < 128; i++) {
        batch.add(0, noise(length, i), 0, length);
      }
      writer.write(batch);
      Job.assertFails(DovetailException.InvalidArgument.class, "given up", writer::commit);
    }
  }

  @Test
  void aBlockedReadEndsOnCancelCloseOrInterrupt() throws Exception {
    for (String how : asList("cancel", "close", "interrupt")) {
      Reader reader = job.reader();
      FutureTask<Boolean> read =
          new FutureTask<>(
              () -> {
                assertThrows(Cancelled.class, () -> reader.read(new Batch()));
                return Thread.interrupted();
              });
      Thread thread = new Thread(read);
      thread.start();
      Await.until(
          "the read blocks", () -> Arrays.toString(thread.getStackTrace()).contains("Native.read"));
      Thread.sleep(200);
      if (how.equals("cancel")) {
        reader.cancel();
      } else if (how.equals("close")) {
        reader.close();
      } else {
        thread.interrupt();
      }
      assertEquals(how.equals("interrupt"), read.get(), how);
      reader.close();
    }
    Await.until("memory is given back", () -> job.memoryUsed() == 0);
  }

  @Test
  void aCallbackMayBlockOnAnotherFuture() throws Exception {
    List<CompletableFuture<Void>> futures = new ArrayList<>();
    for (int i = 0; i < 8; i++) {
      futures.add(job.client.checkAsync().thenRun(() -> job.client.checkAsync().join()));
    }
    store.clear();
    for (CompletableFuture<Void> future : futures) {
      assertNull(future.get());
    }
  }

  @Test
  void cancellingACommitsFutureAbortsIt() throws Exception {
    try (Writer writer = job.writer(0, 1)) {
      assertFalse(writer.commit(10, MILLISECONDS).isPresent());
      CompletableFuture<Commit> commit = writer.commitAsync();
      store.awaitHeld();
      assertTrue(commit.cancel(false));
      store.clear();
      assertThrows(Cancelled.class, writer::commit);
      Await.until("only the earlier object is left", () -> store.keys().size() == 1);
    }
  }

  @Test
  void closingTheClientWaitsForAnAbortedUploadToBeRemoved() throws Exception {
    Writer writer = job.writer(0, 1);
    writer.ready().join();
    assertFalse(writer.commit(0, SECONDS).isPresent());
    store.awaitHeld();
    assertEquals(2, store.keys().size());
    store.clear();
    store.fault("delay=300");
    writer.close();
    job.close();
    assertEquals(1, store.keys().size());
  }

  @Test
  void closingFailsPendingFutures() throws Exception {
    Writer writer = job.writer(0, 1);
    CompletableFuture<Commit> commit = writer.commitAsync();
    CompletableFuture<Void> check = job.client.checkAsync();
    writer.close();
    assertInstanceOf(
        Cancelled.class, assertThrows(ExecutionException.class, commit::get).getCause());
    assertFalse(check.isDone());
    job.client.close();
    assertInstanceOf(
        Cancelled.class, assertThrows(ExecutionException.class, check::get).getCause());
    Await.until(
        "the dispatcher ends",
        () ->
            Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().equals("dovetail-dispatcher")));
  }
}
