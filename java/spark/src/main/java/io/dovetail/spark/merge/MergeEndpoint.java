package io.dovetail.spark.merge;

import io.dovetail.Location;
import io.dovetail.Merge;
import io.dovetail.Pack;
import io.dovetail.spark.compat.DriverEndpoint;
import io.dovetail.spark.compat.DriverLink;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.spark.TaskContext;

/** Carries questions from an executor's tasks to the driver's {@link MergeCoordinator}s. */
public final class MergeEndpoint {
  private static final String NAME = "dovetail-merging";
  private static final String COMMITTED = "committed";
  private static final String MERGED = "merged";
  private static final String FAILED = "failed";
  private static final String PACKS = "packs";
  private static final Object[] NOTHING = {};

  private final DriverLink driver = new DriverLink(NAME);

  /** A merge as a task gets it. */
  static final class Assignment {
    final List<Location> locations;
    final int startPartition;
    final int endPartition;

    private Assignment(Object[] message) {
      locations =
          Arrays.stream((byte[][]) message[0])
              .map(Location::fromBytes)
              .collect(Collectors.toList());
      startPartition = (Integer) message[1];
      endPartition = (Integer) message[2];
    }

    private static Object[] message(Merge merge) {
      byte[][] locations = merge.locations().stream().map(Location::toBytes).toArray(byte[][]::new);
      return new Object[] {locations, merge.startPartition(), merge.endPartition()};
    }
  }

  /** Reports a map's output, and returns the merge that its task should do. */
  Optional<Assignment> committed(Location location, long plannedBytes, TaskContext context)
      throws InterruptedException {
    long stageAttempt = (long) context.stageId() << 32 | context.stageAttemptNumber();
    Object[] reply =
        ask(context, COMMITTED, location.shuffle(), location.toBytes(), plannedBytes, stageAttempt);
    return reply.length == 0 ? Optional.empty() : Optional.of(new Assignment(reply));
  }

  /** Waits, so that the driver has the pack before the task ends and readers can start. */
  void merged(Location own, Pack pack, TaskContext context) throws InterruptedException {
    ask(context, MERGED, own.shuffle(), own.map(), pack.toBytes());
  }

  void mergeFailed(Location own, TaskContext context) throws InterruptedException {
    ask(context, FAILED, own.shuffle(), own.map());
  }

  /** Some of the shuffle's packs after the first {@code known}, or none if there are no more. */
  public List<Pack> packs(int shuffleId, int known, TaskContext context)
      throws InterruptedException {
    return Arrays.stream(ask(context, PACKS, shuffleId, known))
        .map(bytes -> Pack.fromBytes((byte[]) bytes))
        .collect(Collectors.toList());
  }

  private Object[] ask(TaskContext context, Object... question) throws InterruptedException {
    return (Object[]) driver.askFor(context, question);
  }

  public static DriverEndpoint start(Map<Integer, MergeCoordinator> coordinators) {
    return DriverEndpoint.answering(
        NAME,
        question -> {
          MergeCoordinator coordinator = coordinators.get((Integer) question[1]);
          return coordinator == null ? NOTHING : answer(coordinator, question);
        });
  }

  private static Object[] answer(MergeCoordinator coordinator, Object[] question) {
    switch ((String) question[0]) {
      case COMMITTED:
        Location location = Location.fromBytes((byte[]) question[2]);
        return coordinator
            .committed(location, (Long) question[3], (Long) question[4])
            .map(Assignment::message)
            .orElse(NOTHING);
      case MERGED:
        coordinator.merged((Integer) question[2], (byte[]) question[3]);
        return NOTHING;
      case FAILED:
        coordinator.mergeFailed((Integer) question[2]);
        return NOTHING;
      case PACKS:
        return coordinator.packsAfter((Integer) question[2]).toArray();
      default:
        throw new IllegalArgumentException("unknown question: " + question[0]);
    }
  }
}
