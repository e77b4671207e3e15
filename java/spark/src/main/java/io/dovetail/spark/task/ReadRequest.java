package io.dovetail.spark.task;

import io.dovetail.DovetailException;
import io.dovetail.Shuffle;
import io.dovetail.spark.compat.MapOutput;
import io.dovetail.spark.damage.DamageEndpoint;
import io.dovetail.spark.damage.DamageReport;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;

/** What one task reads: a range of partitions, from the attempts that Spark names for it. */
public final class ReadRequest {
  private static final Comparator<MapOutput> BY_MAP =
      Comparator.comparingInt(output -> output.mapIndex);

  public final int shuffleId;
  final Shuffle shuffle;
  public final ShuffleDependency<Object, Object, Object> dependency;

  /** Whether it reads so much of a shuffle that merging could pay. */
  final boolean mayMerge;

  final int startPartition;
  final int endPartition;

  /** The maps that have records in the range, ascending. */
  public final List<MapOutput> outputs = new ArrayList<>();

  public ReadRequest(
      ShuffleHandle handle, int startMap, int endMap, int startPartition, int endPartition) {
    shuffleId = handle.shuffleId();
    shuffle = DovetailHandle.shuffle(handle);
    dependency = DovetailHandle.dependency(handle);
    mayMerge = DovetailHandle.mayMerge(handle) && startMap == 0 && endMap >= shuffle.maps();
    this.startPartition = startPartition;
    this.endPartition = endPartition;
    outputs.addAll(MapOutput.lookUp(shuffle, startMap, endMap, startPartition, endPartition));
    outputs.sort(BY_MAP);
  }

  private ReadRequest(ReadRequest whole) {
    shuffleId = whole.shuffleId;
    shuffle = whole.shuffle;
    dependency = whole.dependency;
    mayMerge = whole.mayMerge;
    startPartition = whole.startPartition;
    endPartition = whole.endPartition;
  }

  /** How many tasks read the shuffle, if the others take as many partitions as this one. */
  int readers() {
    return (shuffle.partitions() - 1) / Math.max(1, endPartition - startPartition) + 1;
  }

  /** The same partitions, from some of the outputs. */
  public ReadRequest only(List<MapOutput> some) {
    ReadRequest part = new ReadRequest(this);
    part.outputs.addAll(some);
    part.outputs.sort(BY_MAP);
    return part;
  }

  /**
   * What a task must throw, at once, for an output that is lost or corrupt: a fetch failure, so
   * that Spark runs the map again. The driver first gets the chance to look for more damage.
   */
  public Exception fetchFailure(DovetailException damage, TaskContext task) {
    int map = damage.output().map(attempt -> attempt.map()).orElse(-1);
    MapOutput output = outputs.stream().filter(each -> each.mapIndex == map).findAny().orElse(null);
    if (output == null) {
      return damage;
    }
    DamageEndpoint.report(
        new DamageReport(
            shuffle, map, output.address.executorId(), task.stageId(), task.stageAttemptNumber()),
        task);
    return output.fetchFailure(startPartition, damage, task);
  }
}
