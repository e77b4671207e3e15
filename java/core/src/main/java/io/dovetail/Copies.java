package io.dovetail;

import java.util.Optional;
import java.util.concurrent.TimeUnit;

/**
 * Lets an engine's processes read each other's copies. A writer that {@linkplain
 * WriterOptions#uploadBehind uploads behind} leaves a copy with its client, whose own readers use
 * it unasked. The library opens no port, so for other readers the engine {@linkplain
 * Client#reader(Plan, int[], int[]) says who has which copy}, and carries the requests. Open one
 * for each client.
 */
public final class Copies implements AutoCloseable {
  private final long handle;

  /** Starts no thread. */
  public Copies(Client client) {
    handle = Native.newCopies(client.handle);
  }

  /** Ranges that a reader wants from one peer. Answer it or decline it. */
  public final class Request {
    private final Reply request;

    private Request(Reply request) {
      this.request = request;
    }

    /** The engine's number for the peer. */
    public int peer() {
      return (int) request.numbers[1];
    }

    /** What the peer must give to {@link #serve}. */
    public byte[] message() {
      return request.blobs[0];
    }

    /** How long the reply is if the peer has all the ranges. */
    public int longestReply() {
      return (int) request.numbers[2];
    }

    /** Hands the reader the peer's reply, which the reader verifies. */
    public void answer(byte[] reply) {
      Native.answerPeerRequest(handle, request.numbers[0], reply);
    }

    /** Sends the reader to the store. */
    public void decline() {
      answer(null);
    }
  }

  /**
   * The next request that the engine should carry to a peer, or nothing once time is up. One thread
   * at a time may wait, and only {@link #close} ends its wait early.
   */
  public Optional<Request> nextRequest(long timeout, TimeUnit unit) {
    Reply request =
        Waits.resume(handle, () -> Native.nextPeerRequest(handle, unit.toNanos(timeout)));
    return Optional.ofNullable(request).map(Request::new);
  }

  /** The reply to another client's request, of at most 4 MiB of blocks. It reads the local disk. */
  public byte[] serve(byte[] message) {
    return Native.servePeer(handle, message).blobs[0];
  }

  /** Frees the disk that this client's copies of a shuffle take. */
  public void drop(Shuffle shuffle) {
    Native.dropCopies(handle, shuffle.bytes);
  }

  /** Declines the requests that are open. The copies stay until the client is closed. */
  @Override
  public void close() {
    Native.free(handle);
  }
}
