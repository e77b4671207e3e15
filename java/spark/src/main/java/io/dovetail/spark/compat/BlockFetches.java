package io.dovetail.spark.compat;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import org.apache.spark.SparkEnv;
import org.apache.spark.network.buffer.NioManagedBuffer;
import org.apache.spark.network.shuffle.BlockFetchingListener;
import org.apache.spark.network.shuffle.BlockStoreClient;
import org.apache.spark.network.shuffle.DownloadFileManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;

/**
 * Diverts what is asked of Spark's block transfer for an output's made-up address. Once a process
 * has started, Spark only fetches through this client, and closes it.
 */
public final class BlockFetches extends BlockStoreClient {
  /** Spark has no setting for the client that fetches blocks. */
  private static final Field CLIENT = Reflection.field(BlockManager.class, "blockStoreClient");

  private final BlockStoreClient stock;
  private final boolean isClosedBySpark;
  private final Server server;

  /** Answers in place of an executor, on the thread that fetches. */
  public interface Server {
    /** An {@code IOException} fails this block's fetch, and any other goes to the caller. */
    Block find(String executorId, BlockId id) throws IOException;
  }

  /** Reads nothing until it is opened. */
  public interface Block {
    long size();

    InputStream open();
  }

  private BlockFetches(BlockManager blocks, Server server) {
    stock = blocks.blockStoreClient();
    isClosedBySpark = stock == blocks.blockTransferService();
    this.server = server;
  }

  /** Later calls in the same Spark do nothing. */
  public static synchronized void divertTo(Server server) {
    BlockManager blocks = SparkEnv.get().blockManager();
    if (!(blocks.blockStoreClient() instanceof BlockFetches)) {
      Reflection.set(CLIENT, blocks, new BlockFetches(blocks, server));
    }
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
      try {
        listener.onBlockFetchSuccess(
            name, new Buffer(name, server.find(executorId, BlockId.apply(name))));
      } catch (IOException e) {
        listener.onBlockFetchFailure(name, e);
      }
    }
  }

  @Override
  public void close() throws IOException {
    if (!isClosedBySpark) {
      stock.close();
    }
  }

  private static final class Buffer extends NioManagedBuffer {
    private final String name;
    private final Block block;

    Buffer(String name, Block block) {
      super(ByteBuffer.allocate(0));
      this.name = name;
      this.block = block;
    }

    @Override
    public long size() {
      return block.size();
    }

    @Override
    public ByteBuffer nioByteBuffer() {
      throw new UnsupportedOperationException("Dovetail serves " + name + " only as a stream");
    }

    @Override
    public InputStream createInputStream() {
      return block.open();
    }
  }
}
