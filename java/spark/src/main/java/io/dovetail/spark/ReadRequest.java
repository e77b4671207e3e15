package io.dovetail.spark;

import io.dovetail.Shuffle;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.spark.MapOutputTracker;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.shuffle.MetadataFetchFailedException;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Iterator;
import scala.collection.Seq;

/** What one task reads: a range of partitions, from the attempts that Spark names for it. */
final class ReadRequest {
  private static final Comparator<Output> BY_MAP =
      Comparator.comparingInt(output -> output.mapIndex);

  final int shuffleId;
  final Shuffle shuffle;
  final ShuffleDependency<Object, Object, Object> dependency;
  final boolean mayHavePacks;
  final int startPartition;
  final int endPartition;

  /** The maps that have records in the range, ascending. */
  final List<Output> outputs = new ArrayList<>();

  ReadRequest(
      ShuffleHandle handle, int startMap, int endMap, int startPartition, int endPartition) {
    shuffleId = handle.shuffleId();
    shuffle = DovetailHandle.shuffle(handle);
    dependency = DovetailHandle.dependency(handle);
    mayHavePacks = DovetailHandle.mayMerge(handle);
    this.startPartition = startPartition;
    this.endPartition = endPartition;

    MapOutputTracker tracker = SparkEnv.get().mapOutputTracker();
    Iterator<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> addresses =
        tracker.getMapSizesByExecutorId(shuffleId, startMap, endMap, startPartition, endPartition);
    while (addresses.hasNext()) {
      Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>> blocks = addresses.next();
      outputs.add(new Output(blocks._1(), blocks._2()));
    }
    outputs.sort(BY_MAP);
    if (outputs.isEmpty() && isReleased(tracker)) {
      throw SparkCompat.throwUnchecked(
          new MetadataFetchFailedException(
              shuffleId, startPartition, "Shuffle " + shuffleId + " has been released"));
    }
  }

  private ReadRequest(ReadRequest whole) {
    shuffleId = whole.shuffleId;
    shuffle = whole.shuffle;
    dependency = whole.dependency;
    mayHavePacks = whole.mayHavePacks;
    startPartition = whole.startPartition;
    endPartition = whole.endPartition;
  }

  /** The same partitions, from some of the outputs. */
  ReadRequest only(List<Output> some) {
    ReadRequest part = new ReadRequest(this);
    part.outputs.addAll(some);
    part.outputs.sort(BY_MAP);
    return part;
  }

  /** In local mode, Spark describes a shuffle that it has dropped as an empty one. */
  private boolean isReleased(MapOutputTracker tracker) {
    return tracker instanceof MapOutputTrackerMaster
        && !((MapOutputTrackerMaster) tracker).containsShuffle(shuffleId)
        && shuffle.maps() > 0;
  }

  /** One attempt of one map. */
  static final class Output {
    final BlockManagerId address;
    final int mapIndex;
    final long mapId;
    final int blocks;

    /** Of its first block, as Spark plans by them: not stored bytes. */
    final long plannedBytes;

    /** Each attempt has its own address, so these blocks are all from one map. */
    private Output(BlockManagerId address, Seq<Tuple3<BlockId, Object, Object>> blocks) {
      Tuple3<BlockId, Object, Object> first = blocks.iterator().next();
      this.address = address;
      this.mapIndex = (Integer) first._3();
      this.mapId = ((ShuffleBlockId) first._1()).mapId();
      this.blocks = blocks.size();
      this.plannedBytes = (Long) first._2();
    }
  }
}
