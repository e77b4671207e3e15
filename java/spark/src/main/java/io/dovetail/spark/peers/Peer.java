package io.dovetail.spark.peers;

import io.dovetail.spark.compat.BlockTransfer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeoutException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Another executor, and the connection to it. After one failure it gets no requests until it has
 * answered a probe. Time is counted in ticks, so that a pause of this process blames no peer.
 */
public final class Peer {
  static final int TICK_MILLIS = 250;

  private static final Logger LOG = LoggerFactory.getLogger(Peer.class);
  private static final int SILENT_TICKS = 4_000 / TICK_MILLIS;

  /** A peer that has been silent for so long is more than busy. */
  private static final int LOST_TICKS = 10_000 / TICK_MILLIS;

  private static final int LONGEST_PROBE_PAUSE_TICKS = 30_000 / TICK_MILLIS;

  /** What the library knows it by. */
  public final int number;

  final String address;
  private final Executor connector;
  private final Set<CompletableFuture<byte[]>> open = new HashSet<>();
  private CompletableFuture<BlockTransfer> connection;
  private volatile int silentTicks;

  /** Negative while it is up. */
  private volatile int downTicks = -1;

  private volatile boolean isLost;
  private int nextProbe;

  Peer(int number, String address, Executor connector) {
    this.number = number;
    this.address = address;
    this.connector = connector;
  }

  /** Asking about one that is down also has it probed now and then, which is how it comes back. */
  public boolean isUp() {
    if (downTicks >= 0) {
      probeIfDue();
    }
    return downTicks < 0;
  }

  /** Whether it is not worth waiting for. */
  public boolean isLost() {
    return isLost;
  }

  private synchronized void probeIfDue() {
    if (open.isEmpty() && downTicks >= nextProbe) {
      nextProbe = downTicks + Math.min(downTicks + 1, LONGEST_PROBE_PAUSE_TICKS);
      ask(new byte[0], 0);
    }
  }

  synchronized CompletableFuture<byte[]> ask(byte[] message, int longestReply) {
    if (connection == null || connection.isDone() && !isConnected()) {
      connection = CompletableFuture.supplyAsync(this::connect, connector);
    }
    CompletableFuture<byte[]> reply =
        connection.thenCompose(to -> to.ask(message, longestReply, () -> silentTicks = 0));
    open.add(reply);
    reply.whenComplete((bytes, failure) -> ended(reply, failure));
    return reply;
  }

  private boolean isConnected() {
    return !connection.isCompletedExceptionally() && connection.join().isOpen();
  }

  private BlockTransfer connect() {
    try {
      return BlockTransfer.connect(address);
    } catch (Exception e) {
      throw new CompletionException(e);
    }
  }

  private synchronized void ended(CompletableFuture<byte[]> reply, Throwable failure) {
    open.remove(reply);
    silentTicks = 0;
    if (failure == null) {
      downTicks = -1;
      isLost = false;
      return;
    }
    isLost |= !(failure instanceof TimeoutException);
    if (downTicks < 0) {
      downTicks = 0;
      nextProbe = 1;
      LOG.info(
          "Dovetail reads the store in place of the executor at {}: {}",
          address,
          failure.toString());
    }
  }

  synchronized void tick() {
    if (downTicks >= 0 && ++downTicks >= LOST_TICKS) {
      isLost = true;
    }
    if (!open.isEmpty() && ++silentTicks > SILENT_TICKS) {
      giveUp(new TimeoutException("it does not answer"));
    }
  }

  synchronized void giveUp(Exception cause) {
    new ArrayList<>(open).forEach(reply -> reply.completeExceptionally(cause));
    if (connection != null) {
      connection.thenAccept(BlockTransfer::close);
      connection = null;
    }
  }
}
