package io.dovetail.spark.compat;

import io.dovetail.Shuffle;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.FetchFailedException;
import org.apache.spark.shuffle.MetadataFetchFailedException;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;
import scala.collection.Seq;

/** One attempt of one map, as Spark names it to a reader. */
public final class MapOutput {
  public final BlockManagerId address;
  public final int mapIndex;
  public final int blocks;

  /** Of its first block, as Spark plans by them: not stored bytes. */
  public final long plannedBytes;

  private final ShuffleBlockId firstBlock;

  /** Each attempt has its own address, so these blocks are all from one map. */
  private MapOutput(BlockManagerId address, Seq<Tuple3<BlockId, Object, Object>> blocks) {
    Tuple3<BlockId, Object, Object> first = blocks.iterator().next();
    this.address = address;
    this.mapIndex = (Integer) first._3();
    this.firstBlock = (ShuffleBlockId) first._1();
    this.blocks = blocks.size();
    this.plannedBytes = (Long) first._2();
  }

  /** Those of these maps that have records in these partitions, in no order. */
  public static List<MapOutput> lookUp(
      Shuffle shuffle, int startMap, int endMap, int startPartition, int endPartition) {
    MapOutputTracker tracker = SparkEnv.get().mapOutputTracker();
    Iterator<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> addresses =
        tracker.getMapSizesByExecutorId(
            shuffle.id(), startMap, endMap, startPartition, endPartition);
    List<MapOutput> outputs = new ArrayList<>();
    while (addresses.hasNext()) {
      Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>> blocks = addresses.next();
      outputs.add(new MapOutput(blocks._1(), blocks._2()));
    }
    if (outputs.isEmpty() && isReleased(tracker, shuffle)) {
      throw Unchecked.rethrow(
          new MetadataFetchFailedException(
              shuffle.id(), startPartition, "Shuffle " + shuffle.id() + " has been released"));
    }
    return outputs;
  }

  /** In local mode, Spark describes a shuffle that it has dropped as an empty one. */
  private static boolean isReleased(MapOutputTracker tracker, Shuffle shuffle) {
    return tracker instanceof MapOutputTrackerMaster
        && !((MapOutputTrackerMaster) tracker).containsShuffle(shuffle.id())
        && shuffle.maps() > 0;
  }

  /** Making this marks the task as failed, so nothing that can throw may follow. */
  public Exception fetchFailure(int partition, Exception cause, TaskContext task) {
    FetchFailedException failure =
        new FetchFailedException(
            OutputAddress.withoutLocation(address),
            firstBlock.shuffleId(),
            firstBlock.mapId(),
            mapIndex,
            partition,
            cause.getMessage(),
            cause);
    // By itself it marks only the task of this thread, and a native engine has threads of its own.
    task.setFetchFailed(failure);
    return failure;
  }
}
