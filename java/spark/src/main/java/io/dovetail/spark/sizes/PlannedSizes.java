package io.dovetail.spark.sizes;

import io.dovetail.Batch;
import io.dovetail.PartitionSize;
import io.dovetail.spark.compat.SparkProcess;
import java.util.ArrayList;
import java.util.List;

/**
 * Estimates the size that each of a map's blocks would have in Spark's own shuffle. Adaptive
 * execution's thresholds, and those of table formats, are tuned to such sizes, and ours are
 * smaller.
 *
 * <p>Spark's codec compresses a few samples. Each block's exact length is then scaled by the
 * samples that are most like it: in length, in the width of their records, and in how well we
 * compress them.
 */
public final class PlannedSizes {
  private static final int MAX_SAMPLE_BYTES = 128 << 10;

  /** Below this, a block's stored size says more about its header than about its records. */
  private static final int TELLING_BYTES = 4 << 10;

  /** Spark's codecs seldom leave a smaller share than this, however much ours saves. */
  private static final double LEAST_SHARE = 0.02;

  /** Samples within about a tenth of a block, in each respect, count nearly alike. */
  private static final double ALIKE = 0.1 * 0.1;

  /** Our ratio can differ by this factor between blocks that Spark compresses alike. */
  private static final double FAR = 2;

  private final StockCodec codec = new StockCodec();
  private final int partitions;
  private final int prefixBytes;
  private final long chunkBytes;
  private final int sampleBytes;

  /** Null if Spark would not compress, which leaves nothing to estimate. */
  private final BlockSampler sampler;

  /** Spark puts {@code prefixBytes} of length in front of each record. */
  public PlannedSizes(int prefixBytes, int partitions, int map) {
    this.partitions = partitions;
    this.prefixBytes = prefixBytes;
    chunkBytes = codec.chunkBytes();
    sampleBytes = (int) Math.min(chunkBytes, MAX_SAMPLE_BYTES);
    sampler =
        SparkProcess.compressesShuffles()
            ? new BlockSampler(partitions, prefixBytes, sampleBytes, map)
            : null;
  }

  /** Must see every record once. */
  public void inspect(Batch batch) {
    if (sampler != null) {
      sampler.inspect(batch);
    }
  }

  /** By partition. Zero exactly where there is no record, since readers skip such blocks. */
  public long[] of(List<PartitionSize> sizes) {
    Block[] blocks = new Block[partitions];
    sizes.stream()
        .filter(size -> size.records() > 0)
        .forEach(size -> blocks[size.partition()] = new Block(size));
    List<Measure> measures = measure(blocks);
    int cipherBytes = codec.cipherBytes();
    long[] planned = new long[partitions];
    for (int partition = 0; partition < partitions; partition++) {
      Block block = blocks[partition];
      if (block != null) {
        long bytes = measures.isEmpty() ? block.bytes : Math.round(estimate(block, measures));
        planned[partition] = Math.max(1, bytes + cipherBytes);
      }
    }
    return planned;
  }

  private List<Measure> measure(Block[] blocks) {
    List<Measure> measures = new ArrayList<>();
    if (sampler != null && !sampler.samples().isEmpty()) {
      Framing framing = new Framing();
      for (BlockSampler.Sample sample : sampler.samples()) {
        if (sample.length > 0) {
          measures.add(new Measure(sample, blocks[sample.partition], framing));
        }
      }
    }
    return measures;
  }

  private static double estimate(Block block, List<Measure> measures) {
    double sum = 0;
    double weights = 0;
    for (Measure measure : measures) {
      double weight = 1 / square(ALIKE + measure.distanceTo(block));
      sum += weight * measure.predict(block);
      weights += weight;
    }
    return sum / weights;
  }

  private static double square(double number) {
    return number * number;
  }

  /** What is known exactly of one partition of the map. */
  private final class Block {
    /** In Spark's form, before compression. */
    final long bytes;

    /** The share of those that we store. */
    final double storedShare;

    final double logStoredShare;
    final double logRecordBytes;
    final double logSampleBytes;

    Block(PartitionSize size) {
      bytes = Math.max(1, size.recordBytes() + prefixBytes * size.records());
      storedShare = Math.min(1, LEAST_SHARE + (double) size.storedBytes() / bytes);
      logStoredShare = Math.log(storedShare);
      logRecordBytes = Math.log((double) bytes / size.records());
      logSampleBytes = Math.log(Math.min(bytes, sampleBytes));
    }
  }

  /** What Spark's codec makes of a sample, and of its first half: a chunk's start costs more. */
  private final class Measure {
    private final Block source;
    private final Framing framing;
    private final double logLength;
    private final int half;
    private final int halfCost;
    private final double costOfNextByte;

    Measure(BlockSampler.Sample sample, Block source, Framing framing) {
      this.source = source;
      this.framing = framing;
      logLength = Math.log(sample.length);
      half = sample.length / 2;
      halfCost = half == 0 ? 0 : compressed(sample, half);
      int secondHalfCost = Math.max(0, compressed(sample, sample.length) - halfCost);
      costOfNextByte = (double) secondHalfCost / (sample.length - half);
    }

    private int compressed(BlockSampler.Sample sample, int bytes) {
      int length = codec.compressedLength(sample.bytes, bytes);
      return Math.max(0, length - framing.ofStream - framing.ofChunk);
    }

    /** A sample that has missed the start of a short block also counts for less. */
    double distanceTo(Block block) {
      return square(block.logStoredShare - source.logStoredShare)
          + square(block.logRecordBytes - source.logRecordBytes)
          + square(block.logSampleBytes - logLength)
          + square(source.logSampleBytes - logLength);
    }

    double predict(Block block) {
      long wholeChunks = (block.bytes - 1) / chunkBytes;
      double cost = wholeChunks * cost(chunkBytes) + cost(block.bytes - wholeChunks * chunkBytes);
      return framing.ofStream
          + framing.ofChunk * (wholeChunks + 1)
          + block.bytes * adjusted(cost / block.bytes, block);
    }

    private double cost(long chunk) {
      double cost = halfCost + costOfNextByte * (chunk - half);
      return chunk >= half
          ? cost
          : Math.max(Math.min(cost, chunk), (double) halfCost * chunk / half);
    }

    /** Rows that no sample has met compress far better or worse for Spark if they do for us. */
    private double adjusted(double share, Block block) {
      if (Math.min(block.bytes, source.bytes) < TELLING_BYTES) {
        return share;
      }
      double least = source.storedShare / FAR;
      double most = source.storedShare * FAR;
      if (block.storedShare > most) {
        return 1 - (1 - share) * (1 - block.storedShare) / (1 - most);
      }
      return share * Math.min(1, block.storedShare / least);
    }
  }

  /** The codec's headers, which are most of a tiny block. */
  private final class Framing {
    final int ofStream = codec.compressedLength(new byte[0], 0);
    final int ofChunk = codec.compressedLength(new byte[1], 1) - 1 - ofStream;
  }
}
