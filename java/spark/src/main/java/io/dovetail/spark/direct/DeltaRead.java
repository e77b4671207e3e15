package io.dovetail.spark.direct;

import io.dovetail.spark.compat.BlockFetches;
import io.dovetail.spark.compat.MapOutput;
import io.dovetail.spark.compat.Tasks;
import io.dovetail.spark.task.BatchSource;
import io.dovetail.spark.task.ReadRequest;
import io.dovetail.spark.task.SharedClient;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.storage.BlockId;

/**
 * Serves one task of Delta Lake's optimized write, which fetches some maps' blocks of one
 * partition.
 *
 * <p>Delta takes the rows of all its blocks as one, in any order. So the first block that it opens
 * brings the rows of all that it has asked for so far, and the others are empty. That lets one
 * reader fetch them side by side, and use packs.
 */
final class DeltaRead {
  private final SharedClient client;
  private final TaskContext task;
  private final ReadRequest partition;
  private final ShuffleReadMetricsReporter metrics;

  /** By executor id. Each is handed out once, so that no row can come twice. */
  private final Map<String, MapOutput> notAskedFor = new HashMap<>();

  private final List<MapOutput> waiting = new ArrayList<>();

  /** How many readers have been opened. */
  private int round;

  DeltaRead(SharedClient client, ShuffleHandle handle, int partition, TaskContext task) {
    this.client = client;
    this.task = task;
    this.partition = new ReadRequest(handle, 0, Integer.MAX_VALUE, partition, partition + 1);
    this.partition.outputs.forEach(output -> notAskedFor.put(output.address.executorId(), output));
    metrics = Tasks.newReadMetrics(task);
  }

  BlockFetches.Block fetch(String executorId, BlockId block) throws IOException {
    MapOutput output = notAskedFor.remove(executorId);
    if (output == null) {
      // The stage's next attempt looks its blocks up again.
      throw new IOException(executorId + " is no longer an output of its shuffle");
    }
    waiting.add(output);
    return new Block(block, output.plannedBytes);
  }

  private final class Block implements BlockFetches.Block {
    private final BlockId id;
    private final long plannedBytes;
    private final int askedInRound = round;

    Block(BlockId id, long plannedBytes) {
      this.id = id;
      this.plannedBytes = plannedBytes;
    }

    @Override
    public long size() {
      return plannedBytes;
    }

    @Override
    public InputStream open() {
      // Spark's fetcher has just counted this block, and the source counts what it really reads.
      metrics.incRemoteBlocksFetched(-1);
      metrics.incRemoteBytesRead(-plannedBytes);
      List<MapOutput> outputs = new ArrayList<>();
      if (askedInRound == round) {
        outputs.addAll(waiting);
        waiting.clear();
        round++;
      }
      return new StockRows(id, new BatchSource(client, partition.only(outputs), task, metrics));
    }
  }
}
