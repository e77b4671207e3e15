package io.dovetail.spark.compat;

import java.lang.reflect.Field;
import java.util.Arrays;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.ShuffleStatus;
import org.apache.spark.SparkEnv;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.storage.BlockManagerId;
import scala.Option;

/** The driver's table of the attempt that counts for each map. Any thread may use it. */
public final class MapOutputTable {
  private static final Field LOCALITY =
      Reflection.field(MapOutputTrackerMaster.class, "shuffleLocalityEnabled");

  private final MapOutputTrackerMaster tracker =
      (MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker();

  public boolean contains(int shuffleId) {
    return tracker.containsShuffle(shuffleId);
  }

  /** By map, with null where there is no output. Empty if Spark has dropped the shuffle. */
  public BlockManagerId[] addresses(int shuffleId) {
    Option<ShuffleStatus> shuffle = tracker.shuffleStatuses().get(shuffleId);
    MapStatus[] statuses =
        shuffle.isDefined() ? shuffle.get().withMapStatuses(MapStatus[]::clone) : new MapStatus[0];
    return Arrays.stream(statuses)
        .map(status -> status == null ? null : status.location())
        .toArray(BlockManagerId[]::new);
  }

  /** Drops the map's output if it is that of this attempt, and says whether it was. */
  public boolean dropAttempt(int shuffleId, int map, long attempt) {
    Option<ShuffleStatus> shuffle = tracker.shuffleStatuses().get(shuffleId);
    MapStatus status = shuffle.isDefined() ? shuffle.get().withMapStatuses(all -> all[map]) : null;
    String wanted = OutputAddress.executorId(shuffleId, map, attempt);
    if (status == null || !status.location().executorId().equals(wanted)) {
      return false;
    }
    drop(shuffleId, map, status.location());
    return true;
  }

  /** Does nothing if the map has another address by now. */
  public void drop(int shuffleId, int map, BlockManagerId address) {
    tracker.unregisterMapOutput(shuffleId, map, address);
  }

  public void dropAllMaps(int shuffleId) {
    tracker.unregisterAllMapAndMergeOutput(shuffleId);
  }

  public void forget(int shuffleId) {
    tracker.unregisterShuffle(shuffleId);
  }

  /** Spark has read the setting before it makes the shuffle manager. */
  public void turnOffLocality() {
    Reflection.set(LOCALITY, tracker, false);
  }
}
