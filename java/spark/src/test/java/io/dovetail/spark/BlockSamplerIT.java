package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.Batch;
import io.dovetail.spark.sizes.BlockSampler;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The sampler on its own, with records that are empty, short, and longer than a sample. */
class BlockSamplerIT {
  private static final int SAMPLE_BYTES = 256;

  @Test
  void samplesAreAFewShortStretchesOfTheirPartitionsBlocks() {
    for (int seed = 0; seed < 200; seed++) {
      Random random = new Random(seed);
      int partitions = 1 + random.nextInt(60);
      int longest = 1 << random.nextInt(11);
      List<ByteArrayOutputStream> blocks =
          Stream.generate(ByteArrayOutputStream::new).limit(partitions).toList();
      BlockSampler sampler = new BlockSampler(partitions, Integer.BYTES, SAMPLE_BYTES, seed);
      for (int batches = 1 + random.nextInt(40); batches > 0; batches--) {
        Batch batch = new Batch(64 << 10, 64);
        for (int records = 1 + random.nextInt(30); records > 0; records--) {
          byte[] record = new byte[random.nextInt(longest)];
          random.nextBytes(record);
          int partition = random.nextBoolean() ? 0 : random.nextInt(partitions);
          batch.add(partition, record, 0, record.length);
          blocks.get(partition).writeBytes(ByteBuffer.allocate(4).putInt(record.length).array());
          blocks.get(partition).writeBytes(record);
        }
        sampler.inspect(batch);
      }

      assertFalse(sampler.samples().isEmpty(), "seed " + seed);
      assertTrue(sampler.samples().size() <= 24, "seed " + seed);
      for (BlockSampler.Sample sample : sampler.samples()) {
        String block = blocks.get(sample.partition).toString(StandardCharsets.ISO_8859_1);
        String taken = new String(sample.bytes, 0, sample.length, StandardCharsets.ISO_8859_1);
        assertTrue(0 < sample.length && sample.length <= SAMPLE_BYTES, "seed " + seed);
        assertTrue(block.contains(taken), "seed " + seed);
      }
    }
  }
}
