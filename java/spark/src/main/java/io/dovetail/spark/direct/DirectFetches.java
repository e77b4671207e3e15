package io.dovetail.spark.direct;

import io.dovetail.spark.compat.BlockFetches;
import io.dovetail.spark.task.DovetailHandle;
import io.dovetail.spark.task.SharedClient;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockId;
import org.apache.spark.util.TaskCompletionListener;

/**
 * Meets the readers that ask Spark's block transfer for shuffle blocks, and not the shuffle
 * manager. Delta Lake's is served from the store. Any other is told why it cannot be, where it
 * would have tried to connect to an output's made-up address.
 */
public final class DirectFetches {
  private static final String DELTA_READER =
      "org.apache.spark.sql.delta.perf.OptimizedWriterShuffleReader";

  private final SharedClient client;
  private final Map<Integer, ShuffleHandle> handles = new ConcurrentHashMap<>();

  /** By task, shuffle and partition. */
  private final Map<List<Object>, DeltaRead> reads = new ConcurrentHashMap<>();

  public DirectFetches(SharedClient client) {
    this.client = client;
  }

  /** For each shuffle of a task, before the task runs. */
  public void expect(ShuffleHandle handle) {
    handles.computeIfAbsent(handle.shuffleId(), id -> DovetailHandle.withoutDependency(handle));
    BlockFetches.divertTo((executorId, block) -> readOf(block).fetch(executorId, block));
  }

  public void forget(int shuffleId) {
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
}
