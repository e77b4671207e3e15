package io.dovetail.spark.sizes;

import io.dovetail.Batch;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.Collectors;

/**
 * Keeps a few stretches of a map's blocks, as Spark's own writer would hand them to its codec.
 *
 * <p>A sample is a run of one partition's records, since what they repeat is what a codec saves.
 * Samples start at evenly spaced bytes of the map's output. Its length is not known beforehand, so
 * the spacing doubles as it grows, and every other pick is dropped.
 *
 * <p>A partition with a few percent of the records can escape every pick, though it is the one that
 * adaptive execution would split. So the first that stands out in a batch gets a sample of its own.
 */
public final class BlockSampler {
  private static final int MAX_PICKS = 12;
  private static final int MAX_SAMPLES = 2 * MAX_PICKS;

  /** A partition stands out with this many times its even share of a batch, and so many records. */
  private static final int HEAVY_FACTOR = 4;

  private static final int HEAVY_RECORDS = 16;

  private final int prefixBytes;
  private final int sampleBytes;
  private final SplittableRandom random;

  /** By partition. Null if it has no sample. */
  private final Sample[] latest;

  /** By partition, whether that sample has room. */
  private final boolean[] isFilling;

  /** The samples of each pick, which is at {@code firstPick + index * spacing}. */
  private List<List<Sample>> picks = new ArrayList<>();

  /** Null until a partition has stood out. */
  private Sample ofHeavy;

  private long firstPick;
  private long spacing = 1;
  private long position;

  /** Spark puts {@code prefixBytes}, which is 0 or 4, of length in front of each record. */
  public BlockSampler(int partitions, int prefixBytes, int sampleBytes, long seed) {
    this.prefixBytes = prefixBytes;
    this.sampleBytes = sampleBytes;
    random = new SplittableRandom(seed);
    latest = new Sample[partitions];
    isFilling = new boolean[partitions];
  }

  public void inspect(Batch batch) {
    long end = position + batch.bytes() + (long) prefixBytes * batch.size();
    while (end > MAX_PICKS * spacing) {
      dropEveryOtherPick();
    }
    if (nextPick() < end) {
      if (ofHeavy == null) {
        lookForHeavy(batch);
      }
      pickAndFill(batch);
    } else if (isAnyFilling()) {
      fill(batch);
    }
    position = end;
  }

  public List<Sample> samples() {
    return held().stream().limit(MAX_SAMPLES).collect(Collectors.toList());
  }

  /** Those of the picks, oldest first, and then the heavy partition's. */
  private Set<Sample> held() {
    Set<Sample> samples = new LinkedHashSet<>();
    picks.forEach(samples::addAll);
    if (ofHeavy != null) {
      samples.add(ofHeavy);
    }
    return samples;
  }

  private void lookForHeavy(Batch batch) {
    int[] partitions = batch.partitions();
    int[] records = new int[latest.length];
    int heaviest = 0;
    for (int index = 0; index < batch.size(); index++) {
      if (++records[partitions[index]] > records[heaviest]) {
        heaviest = partitions[index];
      }
    }
    if (records[heaviest]
        >= Math.max(HEAVY_RECORDS, HEAVY_FACTOR * batch.size() / records.length)) {
      ofHeavy = latest[heaviest] == null ? begin(heaviest) : latest[heaviest];
    }
  }

  private boolean isAnyFilling() {
    for (List<Sample> pick : picks) {
      for (Sample sample : pick) {
        if (isFilling[sample.partition]) {
          return true;
        }
      }
    }
    return ofHeavy != null && isFilling[ofHeavy.partition];
  }

  private long nextPick() {
    return firstPick + picks.size() * spacing;
  }

  /** Most batches hold no pick, so this loop is what sampling costs each record. */
  private void fill(Batch batch) {
    int[] partitions = batch.partitions();
    int[] lengths = batch.lengths();
    boolean[] wanted = isFilling;
    for (int index = 0, offset = batch.offset(), count = batch.size(); index < count; index++) {
      if (wanted[partitions[index]]) {
        latest[partitions[index]].addRecord(batch.data(), offset, lengths[index]);
      }
      offset += lengths[index];
    }
  }

  private void pickAndFill(Batch batch) {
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
          // This fills the sample that it replaces, which would otherwise be left with a gap.
          if (isFilling[partition]) {
            latest[partition].addRecord(batch.data(), offset, length);
          }
          int skipped = (int) Math.min(nextPick - start, length - sampleBytes);
          begin(partition).append(batch.data(), offset + skipped, sampleBytes);
        } else if (!isFilling[partition]) {
          begin(partition);
        }
        pick.add(latest[partition]);
        picks.add(pick);
      }
      if (wantsAnother != null && latest[partition] == null) {
        wantsAnother.add(begin(partition));
        wantsAnother = null;
      }
      if (isFilling[partition]) {
        latest[partition].addRecord(batch.data(), offset, length);
      }
      offset += length;
      start = end;
    }
  }

  private Sample begin(int partition) {
    setLatest(partition, new Sample(partition));
    return latest[partition];
  }

  private void setLatest(int partition, Sample sample) {
    latest[partition] = sample;
    isFilling[partition] = sample != null && sample.length < sampleBytes;
  }

  /** Odd or even by chance, so that the maps of a stage do not all miss the same stretch. */
  private void dropEveryOtherPick() {
    held().forEach(sample -> setLatest(sample.partition, null));
    int first = random.nextInt(2);
    List<List<Sample>> kept = new ArrayList<>();
    for (int index = first; index < picks.size(); index += 2) {
      kept.add(picks.get(index));
    }
    picks = kept;
    firstPick += first * spacing;
    spacing *= 2;
    if (ofHeavy != null) {
      setLatest(ofHeavy.partition, ofHeavy);
    }
    // A later sample of the same partition takes its place.
    picks.forEach(pick -> pick.forEach(sample -> setLatest(sample.partition, sample)));
  }

  public final class Sample {
    public final int partition;
    public byte[] bytes = {};
    public int length;
    private final ByteBuffer prefix = ByteBuffer.allocate(Integer.BYTES);

    private Sample(int partition) {
      this.partition = partition;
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
      isFilling[partition] = length < sampleBytes;
    }
  }
}
