package io.dovetail.spark.compat;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.netty.channel.Channel;
import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;
import org.apache.spark.SparkEnv;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.network.client.RpcResponseCallback;
import org.apache.spark.network.client.StreamCallback;
import org.apache.spark.network.client.StreamCallbackWithID;
import org.apache.spark.network.client.TransportClient;
import org.apache.spark.network.client.TransportClientFactory;
import org.apache.spark.network.netty.NettyBlockTransferService;
import org.apache.spark.network.server.RpcHandler;
import org.apache.spark.network.server.StreamManager;
import org.apache.spark.network.server.TransportServer;
import org.apache.spark.network.shuffle.BlockStoreClient;

/**
 * Carries messages between executors through Spark's block transfer, on its port and under its
 * authentication and encryption. A message is the name of a stream, and the stream is its reply.
 *
 * <p>Some versions of Spark let a client open a stream before it has authenticated, but none lets
 * it send an RPC. So a stream's name must hold a token, which an RPC hands out.
 */
public final class BlockTransfer {
  private static final Field SERVER =
      Reflection.fieldOfType(NettyBlockTransferService.class, TransportServer.class);
  private static final Field HANDLER = Reflection.field(TransportServer.class, "appRpcHandler");
  private static final Field CLIENTS = Reflection.field(BlockStoreClient.class, "clientFactory");

  /** Null in the versions of Spark that do not check who opens a stream. */
  private static final Method CHECK_STREAM =
      Arrays.stream(StreamManager.class.getMethods())
          .filter(method -> method.getName().equals("checkAuthorization"))
          .filter(method -> method.getParameterTypes()[1] == String.class)
          .findAny()
          .orElse(null);

  /** The token, the length of the longest reply and the message follow, between colons. */
  private static final String PREFIX = "dovetail:";

  private static final ByteBuffer TOKEN_REQUEST = US_ASCII.encode(PREFIX);
  private static final long TOKEN_TIMEOUT_MILLIS = 10_000;

  /** Replies wait on the heap until they are sent. Past this, a message gets an empty one. */
  private static final long MOST_WAITING_BYTES =
      Math.min(256 << 20, Runtime.getRuntime().maxMemory() / 16);

  private final TransportClient client;

  private final String token;

  private BlockTransfer(TransportClient client, String token) {
    this.client = client;
    this.token = token;
  }

  /** Answers on the connections that are made from now on. It runs on Spark's network threads. */
  public static void serve(UnaryOperator<byte[]> answerer) {
    Object server = Reflection.call(() -> SERVER.get(service()));
    RpcHandler stock = (RpcHandler) Reflection.call(() -> HANDLER.get(server));
    Reflection.set(HANDLER, server, new Handler(stock, answerer));
  }

  /** Blocks. Spark's own connections are no use, since they may be older than {@link #serve}. */
  public static BlockTransfer connect(String address) throws IOException, InterruptedException {
    int colon = address.lastIndexOf(':');
    int port = Integer.parseInt(address.substring(colon + 1));
    TransportClientFactory clients =
        (TransportClientFactory) Reflection.call(() -> CLIENTS.get(service()));
    TransportClient client = clients.createUnmanagedClient(address.substring(0, colon), port);
    try {
      ByteBuffer token = client.sendRpcSync(TOKEN_REQUEST.duplicate(), TOKEN_TIMEOUT_MILLIS);
      return new BlockTransfer(client, US_ASCII.decode(token).toString());
    } catch (RuntimeException e) {
      client.getChannel().close();
      throw e;
    }
  }

  private static Object service() {
    return SparkEnv.get().blockManager().blockTransferService();
  }

  public boolean isOpen() {
    return client.isActive();
  }

  public void close() {
    client.getChannel().close();
  }

  /** Does not wait. {@code progress} runs for each piece of the reply. */
  public CompletableFuture<byte[]> ask(byte[] message, int longestReply, Runnable progress) {
    CompletableFuture<byte[]> reply = new CompletableFuture<>();
    client.stream(
        PREFIX + token + ":" + longestReply + ":" + Base64.getEncoder().encodeToString(message),
        new StreamCallback() {
          private ByteBuffer received;

          @Override
          public void onData(String stream, ByteBuffer piece) {
            received = (received == null ? ByteBuffer.allocate(longestReply) : received).put(piece);
            progress.run();
          }

          @Override
          public void onComplete(String stream) {
            byte[] bytes = received == null ? new byte[0] : received.array();
            boolean isShort = received != null && received.hasRemaining();
            reply.complete(isShort ? Arrays.copyOf(bytes, received.position()) : bytes);
          }

          @Override
          public void onFailure(String stream, Throwable cause) {
            reply.completeExceptionally(cause);
          }
        });
    return reply;
  }

  /** Spark's own handler, but for its streams. */
  private static final class Handler extends RpcHandler {
    private final RpcHandler stock;
    private final Streams streams;

    Handler(RpcHandler stock, UnaryOperator<byte[]> answerer) {
      this.stock = stock;
      streams = new Streams(stock.getStreamManager(), answerer);
    }

    @Override
    public StreamManager getStreamManager() {
      return streams;
    }

    @Override
    public void receive(TransportClient client, ByteBuffer message, RpcResponseCallback callback) {
      if (message.equals(TOKEN_REQUEST)) {
        callback.onSuccess(US_ASCII.encode(streams.token));
      } else {
        stock.receive(client, message, callback);
      }
    }

    @Override
    public void receive(TransportClient client, ByteBuffer message) {
      stock.receive(client, message);
    }

    @Override
    public StreamCallbackWithID receiveStream(
        TransportClient client, ByteBuffer header, RpcResponseCallback callback) {
      return stock.receiveStream(client, header, callback);
    }

    @Override
    public MergedBlockMetaReqHandler getMergedBlockMetaReqHandler() {
      return stock.getMergedBlockMetaReqHandler();
    }

    @Override
    public void channelActive(TransportClient client) {
      stock.channelActive(client);
    }

    @Override
    public void channelInactive(TransportClient client) {
      stock.channelInactive(client);
    }

    @Override
    public void exceptionCaught(Throwable cause, TransportClient client) {
      stock.exceptionCaught(cause, client);
    }
  }

  /** Spark's own streams, and ours. */
  private static final class Streams extends StreamManager {
    private final StreamManager stock;
    private final UnaryOperator<byte[]> answerer;
    private final String token = UUID.randomUUID().toString();
    private final AtomicLong waitingBytes = new AtomicLong();

    Streams(StreamManager stock, UnaryOperator<byte[]> answerer) {
      this.stock = stock;
      this.answerer = answerer;
    }

    private static int longestReply(String stream) {
      return Integer.parseInt(stream.split(":", 4)[2]);
    }

    @Override
    public ManagedBuffer openStream(String stream) {
      if (!stream.startsWith(PREFIX)) {
        return stock.openStream(stream);
      }
      String[] fields = stream.split(":", 4);
      if (!MessageDigest.isEqual(fields[1].getBytes(US_ASCII), token.getBytes(US_ASCII))) {
        throw new SecurityException("this client has not authenticated");
      }
      byte[] message = Base64.getDecoder().decode(fields[3]);
      boolean isBusy = waitingBytes.get() + longestReply(stream) > MOST_WAITING_BYTES;
      return new NioManagedBuffer(ByteBuffer.wrap(isBusy ? new byte[0] : answerer.apply(message)));
    }

    @Override
    public void streamBeingSent(String stream) {
      if (stream.startsWith(PREFIX)) {
        waitingBytes.addAndGet(longestReply(stream));
      } else {
        stock.streamBeingSent(stream);
      }
    }

    @Override
    public void streamSent(String stream) {
      if (stream.startsWith(PREFIX)) {
        waitingBytes.addAndGet(-longestReply(stream));
      } else {
        stock.streamSent(stream);
      }
    }

    /** Overrides a method that Spark 3.5 does not have. The token guards our streams. */
    public void checkAuthorization(TransportClient client, String stream) {
      if (!stream.startsWith(PREFIX)) {
        Reflection.call(() -> CHECK_STREAM.invoke(stock, client, stream));
      }
    }

    @Override
    public void checkAuthorization(TransportClient client, long stream) {
      stock.checkAuthorization(client, stream);
    }

    @Override
    public ManagedBuffer getChunk(long stream, int chunk) {
      return stock.getChunk(stream, chunk);
    }

    @Override
    public void connectionTerminated(Channel channel) {
      stock.connectionTerminated(channel);
    }

    @Override
    public long chunksBeingTransferred() {
      return stock.chunksBeingTransferred();
    }

    @Override
    public void chunkBeingSent(long stream) {
      stock.chunkBeingSent(stream);
    }

    @Override
    public void chunkSent(long stream) {
      stock.chunkSent(stream);
    }
  }
}
