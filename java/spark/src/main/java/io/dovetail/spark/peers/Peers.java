package io.dovetail.spark.peers;

import io.dovetail.Client;
import io.dovetail.Copies;
import io.dovetail.DovetailException;
import io.dovetail.Shuffle;
import io.dovetail.spark.compat.BlockTransfer;
import io.dovetail.spark.compat.Daemons;
import io.dovetail.spark.compat.SparkProcess;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Carries the library's requests for copies to other executors, and answers theirs. */
public final class Peers {
  private static final Logger LOG = LoggerFactory.getLogger(Peers.class);

  private final Copies copies;
  private final boolean isAlone;
  private final ExecutorService threads =
      Executors.newCachedThreadPool(Daemons.named("dovetail-peers"));
  private final Map<String, Peer> byAddress = new HashMap<>();
  private final List<Peer> byNumber = new CopyOnWriteArrayList<>();
  private volatile String ownAddress;

  /** {@code isAlone} says that there is no other executor. */
  public Peers(Client client, boolean isAlone) {
    copies = new Copies(client);
    this.isAlone = isAlone;
  }

  /** Starts to serve this executor's copies, and says where. */
  public synchronized String offer() {
    if (ownAddress == null) {
      ownAddress = SparkProcess.address();
      try {
        if (!isAlone) {
          BlockTransfer.serve(this::serve);
        }
      } catch (RuntimeException | LinkageError e) {
        LOG.warn("Dovetail cannot serve its copies on this Spark, so others read the store", e);
      }
    }
    return ownAddress;
  }

  /** An empty message is a probe, and an empty reply sends the reader to the store. */
  private byte[] serve(byte[] message) {
    try {
      return message.length == 0 ? message : copies.serve(message);
    } catch (DovetailException e) {
      LOG.debug("Dovetail did not serve a request for copies", e);
      return new byte[0];
    }
  }

  public synchronized Peer at(String address) {
    return byAddress.computeIfAbsent(
        address,
        unknown -> {
          Peer peer = new Peer(byNumber.size(), address, threads);
          byNumber.add(peer);
          if (peer.number == 0) {
            threads.execute(this::carryRequests);
          }
          return peer;
        });
  }

  private void carryRequests() {
    long tickNanos = TimeUnit.MILLISECONDS.toNanos(Peer.TICK_MILLIS);
    try {
      for (long ticked = System.nanoTime(); ; ) {
        copies.nextRequest(tickNanos, TimeUnit.NANOSECONDS).ifPresent(this::carry);
        if (System.nanoTime() - ticked >= tickNanos) {
          ticked = System.nanoTime();
          byNumber.forEach(Peer::tick);
        }
      }
    } catch (DovetailException.Cancelled closed) {
      byNumber.forEach(peer -> peer.giveUp(closed));
    }
  }

  private void carry(Copies.Request request) {
    Peer peer = byNumber.get(request.peer());
    try {
      if (peer.address.equals(ownAddress)) {
        request.answer(serve(request.message()));
      } else if (peer.isUp()) {
        peer.ask(request.message(), request.longestReply())
            .whenComplete((reply, failure) -> answer(request, reply));
      } else {
        request.decline();
      }
    } catch (RuntimeException | OutOfMemoryError e) {
      // This thread must outlast it, since every later reader would wait for it in vain.
      LOG.debug("Dovetail could not ask {} for its copies", peer.address, e);
      request.decline();
    }
  }

  private static void answer(Copies.Request request, byte[] reply) {
    if (reply == null) {
      request.decline();
    } else {
      request.answer(reply);
    }
  }

  public void dropCopies(Shuffle shuffle) {
    try {
      copies.drop(shuffle);
    } catch (DovetailException.InvalidArgument closed) {
      // They have gone with the client.
    }
  }

  public void close() {
    copies.close();
    threads.shutdown();
  }
}
