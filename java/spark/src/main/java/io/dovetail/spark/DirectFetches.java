package io.dovetail.spark;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.TaskContext;
import org.apache.spark.network.shuffle.BlockFetchingListener;
import org.apache.spark.network.shuffle.BlockStoreClient;
import org.apache.spark.network.shuffle.DownloadFileManager;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.util.TaskCompletionListener;

/**
 * Meets the readers that ask Spark's block transfer for shuffle blocks, and not the shuffle
 * manager. Delta Lake's is served from the store. Any other is told why it cannot be, where it
 * would have tried to connect to an output's made-up address.
 */
final class DirectFetches {
  private static final String DELTA_READER =
      "org.apache.spark.sql.delta.perf.OptimizedWriterShuffleReader";

  private final SharedClient client;
  private final Map<Integer, ShuffleHandle> handles = new ConcurrentHashMap<>();

  /** By task, shuffle and partition. */
  private final Map<List<Object>, DeltaRead> reads = new ConcurrentHashMap<>();

  DirectFetches(SharedClient client) {
    this.client = client;
  }

  /** For each shuffle of a task, before the task runs. */
  void expect(ShuffleHandle handle, BlockManager blocks) {
    handles.computeIfAbsent(handle.shuffleId(), id -> DovetailHandle.withoutDependency(handle));
    synchronized (this) {
      if (!(blocks.blockStoreClient() instanceof Interceptor)) {
        SparkCompat.replaceBlockStoreClient(blocks, new Interceptor(blocks));
      }
    }
  }

  void forget(int shuffleId) {
    handles.remove(shuffleId);
  }

  private DeltaRead readOf(BlockId id) {
    TaskContext task = TaskContext.get();
    if (task == null || !(id instanceof ShuffleBlockId)) {
      throw bypassed(id);
    }
    ShuffleBlockId block = (ShuffleBlockId) id;
    List<Object> key = Arrays.asList(task.taskAttemptId(), block.shuffleId(), block.reduceId());
    DeltaRead read = reads.get(key);
    if (read == null) {
      ShuffleHandle handle = handles.get(block.shuffleId());
      if (handle == null || !isCalledByDelta()) {
        throw bypassed(id);
      }
      read = new DeltaRead(client, handle, block.reduceId(), task);
      reads.put(key, read);
      task.addTaskCompletionListener((TaskCompletionListener) ended -> reads.remove(key));
    }
    return read;
  }

  /** Only for a task's first block, which Spark's fetcher asks for while Delta constructs it. */
  private static boolean isCalledByDelta() {
    return Arrays.stream(new Throwable().getStackTrace())
        .anyMatch(frame -> frame.getClassName().equals(DELTA_READER));
  }

  private static UnsupportedOperationException bypassed(BlockId block) {
    return new UnsupportedOperationException(
        "The code in this stack trace fetches "
            + block
            + " from an executor, without asking the shuffle manager. Dovetail keeps shuffle data"
            + " in its store, where no executor serves it. Read it with ShuffleManager.getReader,"
            + " or run this job without spark.shuffle.manager.");
  }

  /** Once a process has started, Spark only fetches through this client, and closes it. */
  private final class Interceptor extends BlockStoreClient {
    private final BlockStoreClient stock;
    private final boolean isClosedBySpark;

    Interceptor(BlockManager blocks) {
      stock = blocks.blockStoreClient();
      isClosedBySpark = stock == blocks.blockTransferService();
    }

    @Override
    public void fetchBlocks(
        String host,
        int port,
        String executorId,
        String[] blockIds,
        BlockFetchingListener listener,
        DownloadFileManager files) {
      if (!OutputAddress.isMadeUp(host)) {
        stock.fetchBlocks(host, port, executorId, blockIds, listener, files);
        return;
      }
      for (String name : blockIds) {
        BlockId block = BlockId.apply(name);
        readOf(block).fetch(executorId, block, listener);
      }
    }

    @Override
    public void close() throws IOException {
      if (!isClosedBySpark) {
        stock.close();
      }
    }
  }
}
