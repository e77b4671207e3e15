package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.spark.uploads.UploadGate;
import io.dovetail.spark.uploads.UploadGate.Upload;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** Plays Spark, executors and the store against one gate, with their events in seeded orders. */
class UploadGateIT {
  private static final int SEEDS = 20_000;
  private static final int MOST_STEPS = 100_000;

  private enum Phase {
    RUNNING,
    WAITING,
    /** Its result is on its way to the scheduler. */
    ENDED,
    OVER
  }

  private static final class Task {
    long id;
    int map;
    String executor;
    Phase phase = Phase.RUNNING;
    boolean isUploading;
    boolean isDurable;

    /** Whether the driver may rightly take its output for lost. */
    boolean isLost;

    int ticksSinceEnd;
  }

  private static final class World {
    final Random random;
    final Task[] registered;
    final UploadGate gate;
    final List<Task> tasks = new ArrayList<>();
    final List<Runnable> messages = new ArrayList<>();
    final List<String> executors = new ArrayList<>(List.of("a", "b", "c"));
    int faultsLeft;
    int drops;
    int leftBehind;

    World(long seed) {
      random = new Random(seed);
      registered = new Task[1 + random.nextInt(6)];
      faultsLeft = random.nextInt(5);
      gate = new UploadGate(registered.length, this::drop);
    }

    boolean drop(int map, long attempt) {
      boolean isThat = registered[map] != null && registered[map].id == attempt;
      if (isThat) {
        assertTrue(registered[map].isLost, "a map whose upload had finished runs again");
        registered[map] = null;
        drops++;
      }
      return isThat;
    }

    /** Goes on after the stage has ended, since twins and messages can still come. */
    void run() {
      for (int step = 0; !isComplete() || isAnythingGoingOn(); step++) {
        assertTrue(step < MOST_STEPS, "the stage hangs");
        switch (random.nextInt(12)) {
          case 0, 1 -> start();
          case 2 -> fault();
          case 3 -> tick();
          case 4, 5 -> deliver();
          default -> advance();
        }
        if (isComplete()) {
          assertTrue(
              Arrays.stream(registered).allMatch(task -> task.isDurable),
              "readers start before all output is durable");
        }
      }
    }

    boolean isComplete() {
      return Arrays.stream(registered).allMatch(task -> task != null);
    }

    boolean isAnythingGoingOn() {
      return gate.hasPending() || !messages.isEmpty() || !live().isEmpty();
    }

    List<Task> live() {
      return tasks.stream().filter(task -> task.phase != Phase.OVER || task.isUploading).toList();
    }

    <T> T any(List<T> all) {
      return all.get(random.nextInt(all.size()));
    }

    /** A second attempt of a map is a speculative twin. */
    void start() {
      int map = random.nextInt(registered.length);
      long attempts = tasks.stream().filter(it -> it.map == map && it.phase != Phase.OVER).count();
      if (registered[map] == null && (attempts == 0 || attempts == 1 && random.nextInt(4) == 0)) {
        Task task = new Task();
        task.id = tasks.size();
        task.map = map;
        task.executor = any(executors);
        tasks.add(task);
      }
    }

    void advance() {
      if (live().isEmpty()) {
        return;
      }
      Task task = any(live());
      if (task.isUploading && random.nextInt(3) == 0) {
        endUpload(task, true);
      } else if (task.phase == Phase.RUNNING) {
        commit(task);
      } else if (task.phase == Phase.WAITING && task.isDurable && gate.letsTasksEnd()) {
        task.phase = Phase.ENDED;
      } else if (task.phase == Phase.ENDED) {
        register(task);
      }
    }

    void commit(Task task) {
      task.isUploading = random.nextInt(4) > 0;
      task.isDurable = !task.isUploading;
      Upload upload = task.isUploading ? new Upload(task.map, task.id, task.executor, null) : null;
      boolean mayEnd = gate.arrive(task.map, upload);
      task.phase = mayEnd ? Phase.ENDED : Phase.WAITING;
      leftBehind += mayEnd && task.isUploading ? 1 : 0;
    }

    /** Spark takes a late twin's result in place of the first, or ignores it without a word. */
    void register(Task task) {
      task.phase = Phase.OVER;
      if (registered[task.map] == null || random.nextBoolean()) {
        registered[task.map] = task;
      }
    }

    void endUpload(Task task, boolean isDurable) {
      task.isUploading = false;
      task.isDurable = isDurable;
      task.isLost = !isDurable;
      if (!isDurable && task.phase == Phase.WAITING) {
        fail(task);
      }
      // An executor can die before it has said so.
      messages.add(
          () -> {
            if (executors.contains(task.executor)) {
              report(task);
            }
          });
    }

    void report(Task task) {
      if (task.isDurable) {
        gate.uploaded(task.id);
      } else {
        gate.uploadFailed(task.id);
      }
    }

    void fail(Task task) {
      task.phase = Phase.OVER;
      postEvent(() -> gate.taskFailed(task.id));
    }

    /** Spark drops events when a listener's queue is full. */
    void postEvent(Runnable event) {
      if (random.nextInt(5) > 0) {
        messages.add(event);
      }
    }

    void fault() {
      if (faultsLeft == 0 || live().isEmpty() || random.nextBoolean()) {
        return;
      }
      faultsLeft--;
      Task task = any(live());
      switch (random.nextInt(4)) {
        case 0 -> killExecutor(task.executor);
        case 1 -> killTask(task);
        case 2 -> live().forEach(this::killTask);
        default -> {
          if (task.isUploading) {
            endUpload(task, false);
          }
        }
      }
    }

    void killTask(Task task) {
      if (task.phase == Phase.WAITING && task.isUploading) {
        endUpload(task, false);
      } else if (task.phase != Phase.OVER) {
        fail(task);
      }
    }

    void killExecutor(String executor) {
      executors.replaceAll(name -> name.equals(executor) ? name + "+" : name);
      postEvent(() -> gate.executorRemoved(executor));
      for (Task task : live().stream().filter(it -> it.executor.equals(executor)).toList()) {
        if (task.isUploading) {
          endUpload(task, random.nextBoolean());
        }
        if (task.phase != Phase.OVER && (task.phase != Phase.ENDED || random.nextBoolean())) {
          fail(task);
        }
      }
    }

    void tick() {
      for (Task task : live()) {
        if (task.isUploading) {
          gate.heardFrom(task.executor);
        }
        // The one thing that the gate takes on trust.
        if (task.phase == Phase.ENDED && ++task.ticksSinceEnd >= UploadGate.RESULT_TICKS) {
          register(task);
        }
      }
      gate.tick().forEach(upload -> messages.add(() -> report(tasks.get((int) upload.attempt))));
    }

    void deliver() {
      if (!messages.isEmpty()) {
        messages.remove(random.nextInt(messages.size())).run();
      }
    }
  }

  @Test
  void inEveryOrderOfEventsReadersFindAllOutputDurableAndOnlyLostMapsRunAgain() {
    int drops = 0;
    int leftBehind = 0;
    for (long seed = 0; seed < SEEDS; seed++) {
      World world = new World(seed);
      try {
        world.run();
      } catch (AssertionError e) {
        throw new AssertionError("with the seed " + seed + ": " + e.getMessage(), e);
      }
      drops += world.drops;
      leftBehind += world.leftBehind;
    }
    assertTrue(drops > SEEDS / 20 && leftBehind > SEEDS, drops + " drops of " + leftBehind);
  }
}
