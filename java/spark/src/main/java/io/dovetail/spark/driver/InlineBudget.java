package io.dovetail.spark.driver;

import io.dovetail.spark.compat.OutputAddress;
import io.dovetail.spark.conf.ClientSettings;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.SparkConf;

/**
 * Bounds the outputs that travel in their locations, which Spark keeps on the heap of the driver
 * and of each executor until it drops their shuffle. A map's share is set aside until it has ended.
 */
public final class InlineBudget {
  /** Spark holds them as text and once more serialized, so they take a tenth of a heap at most. */
  private static final int PARTS_OF_HEAP = 32;

  /** Of what is free, and of Spark's largest message. */
  private static final int PARTS_FOR_A_SHUFFLE = 4;

  private static final int NOT_ENDED = -1;

  private static final class Shares {
    final int most;
    final int[] byMap;
    long total;

    Shares(int most, int maps) {
      this.most = most;
      byMap = new int[maps];
      Arrays.fill(byMap, NOT_ENDED);
      total = (long) most * maps;
    }
  }

  private final Map<Integer, Shares> shuffles = new HashMap<>();
  private final long bound;
  private final long largestMessage;
  private final int inlineSize;
  private long held;

  public InlineBudget(long heapBytes, long largestMessage, int inlineSize) {
    if (inlineSize > OutputAddress.LARGEST_INLINE_BYTES) {
      throw new IllegalArgumentException(
          String.format(
              "%sinline.size is over the %d KiB that Spark can carry in a map's status",
              ClientSettings.PREFIX, OutputAddress.LARGEST_INLINE_BYTES >> 10));
    }
    bound = heapBytes / PARTS_OF_HEAP;
    this.largestMessage = largestMessage;
    this.inlineSize = inlineSize;
  }

  static InlineBudget of(SparkConf conf, long executorHeapBytes, int inlineSize) {
    long heapBytes = Math.min(Runtime.getRuntime().maxMemory(), executorHeapBytes);
    return new InlineBudget(
        heapBytes, conf.getLong("spark.rpc.message.maxSize", 128) << 20, inlineSize);
  }

  /** Returns the largest output that each map may keep in its location. */
  public synchronized int reserve(int shuffleId, int maps) {
    long forShuffle = Math.min(bound - held, largestMessage) / PARTS_FOR_A_SHUFFLE;
    int most = (int) Math.max(0, Math.min(inlineSize, forShuffle / Math.max(1, maps)));
    if (most > 0) {
      Shares shares = new Shares(most, maps);
      shuffles.put(shuffleId, shares);
      held += shares.total;
    }
    return most;
  }

  /** Of several attempts of a map, the largest counts. */
  public synchronized void ended(int shuffleId, int map, int bytes) {
    Shares shares = shuffles.get(shuffleId);
    if (shares != null) {
      int before = shares.byMap[map] == NOT_ENDED ? shares.most : shares.byMap[map];
      shares.byMap[map] = Math.max(shares.byMap[map], bytes);
      shares.total += shares.byMap[map] - before;
      held += shares.byMap[map] - before;
    }
  }

  public synchronized void release(int shuffleId) {
    Shares shares = shuffles.remove(shuffleId);
    held -= shares == null ? 0 : shares.total;
  }
}
