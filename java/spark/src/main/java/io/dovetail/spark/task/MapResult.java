package io.dovetail.spark.task;

import io.dovetail.Commit;
import io.dovetail.PartitionSize;
import io.dovetail.spark.compat.MapStatuses;
import io.dovetail.spark.compat.OutputAddress;
import io.dovetail.spark.compat.Tasks;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;

/** A map's committed output, as Spark hears of it. */
public final class MapResult {
  /** Has the planned sizes. All else counts stored bytes. */
  public final MapStatus status;

  public final long[] partitionLengths;

  /** Also adds the output to the task's metrics. {@code holder} is null if no copy is kept. */
  public MapResult(
      Commit commit,
      String holder,
      long[] plannedSizes,
      long mapId,
      TaskContext task,
      ShuffleWriteMetricsReporter metrics) {
    partitionLengths = new long[plannedSizes.length];
    long storedBytes = 0;
    for (PartitionSize size : commit.sizes()) {
      partitionLengths[size.partition()] = size.storedBytes();
      storedBytes += size.storedBytes();
    }
    metrics.incBytesWritten(storedBytes);
    Tasks.countPeakMemory(task, commit.peakMemory());
    // Blocks are spilled as they lie in memory, so the two sizes are one.
    Tasks.countSpill(task, commit.spilledBytes(), commit.spilledBytes());
    status =
        MapStatuses.of(
            OutputAddress.of(commit.location(), holder),
            plannedSizes,
            mapId,
            commit.contentHash().orElse(0));
  }
}
