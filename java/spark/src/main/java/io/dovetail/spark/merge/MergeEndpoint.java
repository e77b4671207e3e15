package io.dovetail.spark.merge;

import io.dovetail.Pack;
import io.dovetail.spark.compat.DriverEndpoint;
import io.dovetail.spark.compat.DriverLink;
import io.dovetail.spark.compat.MapOutputTable;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.spark.TaskContext;

/** Carries questions from an executor's tasks to the driver's {@link MergeCoordinator}s. */
public final class MergeEndpoint {
  private static final String NAME = "dovetail-merging";
  private static final String WANT = "want";
  private static final String NEXT = "next";
  private static final String MERGED = "merged";
  private static final String FAILED = "failed";
  private static final String PACKS = "packs";
  private static final Object[] NOTHING = {};
  private static final Object[] ASK_AGAIN = {true};

  private final DriverLink driver = new DriverLink(NAME);

  /** Says that the task will read the store, and for which maps that once had a copy. */
  void want(int shuffleId, int[] gone, int readers, TaskContext task) throws InterruptedException {
    ask(task, WANT, shuffleId, gone, readers);
  }

  /** Waits until there is a merge for the task, or until all have ended. */
  Optional<Assignment> next(int shuffleId, TaskContext task) throws InterruptedException {
    Object[] reply;
    do {
      reply = ask(task, NEXT, shuffleId, task.taskAttemptId());
    } while (Arrays.equals(reply, ASK_AGAIN));
    return reply.length == 0 ? Optional.empty() : Optional.of(Assignment.fromMessage(reply));
  }

  void merged(int shuffleId, Pack pack, TaskContext task) throws InterruptedException {
    ask(task, MERGED, shuffleId, task.taskAttemptId(), pack.toBytes());
  }

  void failed(int shuffleId, TaskContext task) throws InterruptedException {
    ask(task, FAILED, shuffleId, task.taskAttemptId());
  }

  /** Some of the shuffle's packs after the first {@code known}, or none if there are no more. */
  public List<Pack> packs(int shuffleId, int known, TaskContext task) throws InterruptedException {
    return Arrays.stream(ask(task, PACKS, shuffleId, known))
        .map(bytes -> Pack.fromBytes((byte[]) bytes))
        .collect(Collectors.toList());
  }

  private Object[] ask(TaskContext task, Object... question) throws InterruptedException {
    return (Object[]) driver.askFor(task, question);
  }

  public static DriverEndpoint start(Map<Integer, MergeCoordinator> coordinators) {
    MapOutputTable outputs = new MapOutputTable();
    return DriverEndpoint.answering(
        NAME,
        question -> {
          MergeCoordinator coordinator = coordinators.get((Integer) question[1]);
          return coordinator == null ? NOTHING : answer(coordinator, question, outputs);
        });
  }

  private static Object answer(
      MergeCoordinator coordinator, Object[] question, MapOutputTable outputs) {
    switch ((String) question[0]) {
      case WANT:
        coordinator.want(
            outputs.addresses((Integer) question[1]), (int[]) question[2], (Integer) question[3]);
        return NOTHING;
      case NEXT:
        return next(coordinator, (Long) question[2]);
      case MERGED:
        coordinator.merged((Long) question[2], (byte[]) question[3]);
        return NOTHING;
      case FAILED:
        coordinator.failed((Long) question[2]);
        return NOTHING;
      case PACKS:
        return coordinator.packsAfter((Integer) question[2]).toArray();
      default:
        throw new IllegalArgumentException("unknown question: " + question[0]);
    }
  }

  private static Object next(MergeCoordinator coordinator, long task) {
    Optional<Assignment> merge = coordinator.take(task);
    if (merge.isPresent()) {
      return merge.get().toMessage();
    }
    return coordinator
        .nextChange()
        .<Object>map(change -> change.thenApply(nothing -> ASK_AGAIN))
        .orElse(NOTHING);
  }
}
