package io.dovetail.spark;

import io.dovetail.Batch;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;

/**
 * Keeps a few stretches of a map's blocks, as Spark's own writer would hand them to its codec.
 *
 * <p>A sample is a run of one partition's records, since what they repeat is what a codec saves.
 * Samples start at evenly spaced bytes of the map's output. Its length is not known beforehand, so
 * the spacing doubles as it grows, and every other pick is dropped.
 */
final class BlockSampler {
  private static final int MAX_PICKS = 12;

  private final int prefixBytes;
  private final int sampleBytes;
  private final SplittableRandom random;

  /** By partition. Null if it has no sample. */
  private final Sample[] latest;

  /** The samples of each pick, which is at {@code firstPick + index * spacing}. */
  private List<List<Sample>> picks = new ArrayList<>();

  private long firstPick;
  private long spacing = 1;
  private long position;

  /** Spark puts {@code prefixBytes}, which is 0 or 4, of length in front of each record. */
  BlockSampler(int partitions, int prefixBytes, int sampleBytes, long seed) {
    this.prefixBytes = prefixBytes;
    this.sampleBytes = sampleBytes;
    random = new SplittableRandom(seed);
    latest = new Sample[partitions];
  }

  void inspect(Batch batch) {
    long end = position + batch.bytes() + (long) prefixBytes * batch.size();
    while (end > MAX_PICKS * spacing) {
      dropEveryOtherPick();
    }
    if (nextPick() < end || !samples().stream().allMatch(Sample::isFull)) {
      scan(batch);
    }
    position = end;
  }

  /** Oldest first. */
  Set<Sample> samples() {
    Set<Sample> samples = new LinkedHashSet<>();
    picks.forEach(samples::addAll);
    return samples;
  }

  private long nextPick() {
    return firstPick + picks.size() * spacing;
  }

  private void scan(Batch batch) {
    int[] partitions = batch.partitions();
    int[] lengths = batch.lengths();
    int offset = batch.offset();
    long start = position;
    long nextPick = nextPick();
    // A hot partition draws most picks. Each of those also takes the next partition with no sample.
    List<Sample> wantsAnother = null;
    for (int index = 0, count = batch.size(); index < count; index++) {
      int partition = partitions[index];
      int length = lengths[index];
      long end = start + prefixBytes + length;
      for (; nextPick < end; nextPick += spacing) {
        List<Sample> pick = new ArrayList<>(2);
        wantsAnother = latest[partition] == null ? null : pick;
        if (length > sampleBytes) {
          int skipped = (int) Math.min(nextPick - start, length - sampleBytes);
          latest[partition] = new Sample(partition);
          latest[partition].append(batch.data(), offset + skipped, sampleBytes);
        } else if (latest[partition] == null || latest[partition].isFull()) {
          latest[partition] = new Sample(partition);
        }
        pick.add(latest[partition]);
        picks.add(pick);
      }
      Sample sample = latest[partition];
      if (sample == null && wantsAnother != null) {
        sample = new Sample(partition);
        latest[partition] = sample;
        wantsAnother.add(sample);
        wantsAnother = null;
      }
      if (sample != null && !sample.isFull()) {
        sample.addRecord(batch.data(), offset, length);
      }
      offset += length;
      start = end;
    }
  }

  /** Odd or even by chance, so that the maps of a stage do not all miss the same stretch. */
  private void dropEveryOtherPick() {
    samples().forEach(sample -> latest[sample.partition] = null);
    int first = random.nextInt(2);
    List<List<Sample>> kept = new ArrayList<>();
    for (int index = first; index < picks.size(); index += 2) {
      kept.add(picks.get(index));
    }
    picks = kept;
    firstPick += first * spacing;
    spacing *= 2;
    samples().forEach(sample -> latest[sample.partition] = sample);
  }

  final class Sample {
    final int partition;
    byte[] bytes = {};
    int length;
    private final ByteBuffer prefix = ByteBuffer.allocate(Integer.BYTES);

    private Sample(int partition) {
      this.partition = partition;
    }

    private boolean isFull() {
      return length == sampleBytes;
    }

    private void addRecord(byte[] data, int offset, int recordLength) {
      append(prefix.putInt(0, recordLength).array(), 0, prefixBytes);
      append(data, offset, recordLength);
    }

    private void append(byte[] data, int offset, int wanted) {
      int taken = Math.min(wanted, sampleBytes - length);
      if (length + taken > bytes.length) {
        bytes = Arrays.copyOf(bytes, Math.min(sampleBytes, 4 * (length + taken)));
      }
      System.arraycopy(data, offset, bytes, length, taken);
      length += taken;
    }
  }
}
