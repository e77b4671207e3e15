package io.dovetail;

import static io.dovetail.Job.noise;
import static io.dovetail.Job.write;
import static io.dovetail.testing.FileTree.files;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Arrays.asList;
import static java.util.Collections.singletonList;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.DovetailException.Cancelled;
import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Aborts and interrupts at random points. */
class RaceTest {
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final Random random = new Random(6);

  @TempDir Path folder;

  @AfterEach
  void end() {
    threads.shutdownNow();
  }

  /** Runs a task on another thread, after a random pause. */
  private <T> Future<T> soon(Callable<T> task) {
    long pause = random.nextBoolean() ? 0 : random.nextInt(1_500_000);
    return threads.submit(
        () -> {
          LockSupport.parkNanos(pause);
          return task.call();
        });
  }

  @Test
  void commitAgainstAbortHasOneOutcome() throws Exception {
    int rounds = 1000;
    try (S3Server store = new S3Server();
        Job job = new Job(store, rounds, 1)) {
      List<Integer> committed = new ArrayList<>();
      for (int map = 0; map < rounds; map++) {
        try (Writer writer = job.writer(map, 0)) {
          write(writer, 0, String.valueOf(map).getBytes(UTF_8));
          store.fault("hold");
          Future<Commit> commit = map % 2 == 0 ? writer.commitAsync() : soon(writer::commit);
          if (random.nextInt(4) > 0) {
            store.awaitHeld();
          }
          Future<?> abort = soon(Executors.callable(writer::abort));
          soon(Executors.callable(store::clear)).get();
          abort.get();
          try {
            job.tracker.register(commit.get().location());
            committed.add(map);
          } catch (ExecutionException e) {
            assertInstanceOf(Cancelled.class, e.getCause());
          }
        }
      }
      assertTrue(!committed.isEmpty() && committed.size() < rounds, "both outcomes occur");
      assertEquals(committed.size(), store.keys().size());
      Plan plan = job.tracker.plan(0, committed.stream().mapToInt(map -> map).toArray(), 0, 1);
      assertArrayEquals(
          committed.toArray(), job.texts(plan).stream().map(Integer::valueOf).sorted().toArray());
    }
  }

  @Test
  void anInterruptFailsOnlyItsTask() throws Exception {
    try (Job job = new Job(folder, 1, 4)) {
      job.publish(0, 0, "record");
      AtomicInteger commits = new AtomicInteger(1);
      Set<String> steps = new HashSet<>();
      for (int round = 0; round < 1000; round++) {
        CountDownLatch begun = new CountDownLatch(1);
        int firstStep = round % 3;
        FutureTask<String> task =
            new FutureTask<>(() -> workUntilInterrupted(job, firstStep, begun, commits));
        Thread thread = new Thread(task);
        thread.start();
        begun.await();
        LockSupport.parkNanos(random.nextInt(1_000_000));
        thread.interrupt();
        steps.add(task.get(60, SECONDS));
      }
      assertEquals(new HashSet<>(asList("read", "write", "commit")), steps);
      Await.until("only committed objects are left", () -> files(folder).size() == commits.get());
      Await.until("memory is given back", () -> job.memoryUsed() == 0);
      assertEquals(singletonList("record"), job.texts(job.planAll()));
    }
  }

  /** Repeats one step, and returns the name of the call that was interrupted. */
  private static String workUntilInterrupted(
      Job job, int step, CountDownLatch begun, AtomicInteger commits) {
    byte[] record = noise(20_000, 0);
    String doing = null;
    begun.countDown();
    try {
      while (step == 0) {
        doing = "read";
        assertEquals(singletonList("record"), job.texts(job.planAll()));
      }
      while (true) {
        try (Writer writer = job.writer(0, 1)) {
          doing = "write";
          for (int i = 0; i < (step == 1 ? 200 : 1); i++) {
            write(writer, i % 4, record);
          }
          doing = "commit";
          writer.commit();
          commits.incrementAndGet();
        }
      }
    } catch (Cancelled e) {
      assertTrue(Thread.currentThread().isInterrupted());
      return doing;
    }
  }

  @Test
  void threadsShareAWriterAndAReader() throws Exception {
    try (Job job = new Job(folder, 1, 3);
        Writer writer = job.writer(0, 0)) {
      AtomicInteger next = new AtomicInteger();
      onFourThreads(
          () -> {
            for (int i; (i = next.getAndIncrement()) < 20_000; ) {
              write(writer, i % 3, ByteBuffer.allocate(1000).putInt(i).array());
            }
          });
      job.tracker.register(writer.commit().location());
      AtomicIntegerArray seen = new AtomicIntegerArray(20_000);
      try (Reader reader = job.reader()) {
        onFourThreads(
            () -> {
              for (Batch batch = new Batch(1000, 1); reader.read(batch); ) {
                seen.incrementAndGet(ByteBuffer.wrap(batch.data()).getInt());
              }
            });
      }
      for (int i = 0; i < seen.length(); i++) {
        assertEquals(1, seen.get(i));
      }
    }
  }

  private void onFourThreads(Runnable task) throws Exception {
    for (Future<Object> done :
        threads.invokeAll(Collections.nCopies(4, Executors.callable(task)))) {
      done.get();
    }
  }
}
