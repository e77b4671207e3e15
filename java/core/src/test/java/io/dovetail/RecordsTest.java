package io.dovetail;

import static io.dovetail.Job.noise;
import static io.dovetail.Job.records;
import static io.dovetail.Job.write;
import static io.dovetail.testing.FileTree.files;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.DovetailException.OutputCorrupt;
import io.dovetail.DovetailException.OutputLost;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RecordsTest {
  private static final int MIB = 1 << 20;

  @TempDir Path root;

  @Test
  void anyMixOfSizesAndBatchShapesComesBack() {
    for (int seed = 0; seed < 20; seed++) {
      Random random = new Random(seed);
      int partitions = 1 + random.nextInt(40);
      List<List<ByteBuffer>> written = new ArrayList<>();
      List<List<ByteBuffer>> read = new ArrayList<>();
      for (int i = 0; i < partitions; i++) {
        written.add(new ArrayList<>());
        read.add(new ArrayList<>());
      }
      try (Job job = new Job(root, 1, partitions);
          Writer writer = job.writer(0, 0)) {
        Batch batch = randomBatch(random);
        for (int i = random.nextInt(3000); i > 0; i--) {
          byte[] record = noise(random.nextInt(random.nextInt(500) == 0 ? 3 * MIB : 400), i);
          int partition = random.nextInt(partitions);
          if (!batch.hasRoom(record.length) && random.nextInt(4) > 0) {
            writer.write(batch);
          }
          batch.add(partition, record, 0, record.length);
          written.get(partition).add(ByteBuffer.wrap(record));
        }
        writer.write(batch);
        assertTrue(batch.isEmpty());
        job.tracker.register(writer.commit().location());

        try (Reader reader = job.reader()) {
          for (batch = randomBatch(random); reader.read(batch); ) {
            List<byte[]> records = records(batch);
            for (int i = 0; i < records.size(); i++) {
              read.get(batch.partitions()[i]).add(ByteBuffer.wrap(records.get(i)));
            }
          }
        }
      }
      assertEquals(written, read, "seed " + seed);
    }
  }

  private static Batch randomBatch(Random random) {
    int records = 1 + random.nextInt(1 << random.nextInt(14));
    byte[] data = new byte[random.nextInt(1 << random.nextInt(21))];
    return Batch.wrap(data, random.nextInt(data.length + 1), new int[records], new int[records], 0);
  }

  @Test
  void onlyTheBytesBetweenOffsetAndLengthAreTouched() {
    try (Job job = new Job(root, 1, 1)) {
      byte[] earlier = new byte[9 * MIB];
      Arrays.fill(earlier, (byte) 0xaa);
      try (Writer writer = job.writer(0, 0)) {
        write(writer, 0, earlier);
        writer.commit();
      }
      for (int length : new int[] {1, MIB - 1, MIB, MIB + 1}) {
        byte[] data = noise(length + 12, length);
        try (Writer writer = job.writer(0, length)) {
          writer.write(0, data, 7, length);
          writer.write(Batch.wrap(data, 7, new int[] {length, 99}, new int[] {0, 99}, 1));
          job.tracker.replace(writer.commit().location());
        }
        try (Reader reader = job.reader()) {
          byte[] expected = new byte[length + 4];
          System.arraycopy(data, 7, expected, 3, length);
          byte[] room = new byte[length + 4];
          Batch batch = Batch.wrap(room, 3, new int[1], new int[1], 0);
          for (int copy = 0; copy < 2; copy++) {
            assertTrue(reader.read(batch));
            assertArrayEquals(expected, room);
          }
          assertFalse(reader.read(batch));
        }
      }
    }
  }

  @Test
  void aBatchLetsGoOfAnArrayThatItGrew() {
    try (Job job = new Job(root, 1, 1)) {
      job.publish(0, 0, "longer than four", "ok");
      try (Reader reader = job.reader()) {
        Batch batch = new Batch(4, 1);
        byte[] home = batch.data();
        assertTrue(reader.read(batch));
        assertEquals("longer than four", new String(batch.data(), UTF_8));
        assertTrue(reader.read(batch));
        assertSame(home, batch.data());
      }
    }
  }

  @Test
  void commitAndReaderAgreeOnSizes() {
    try (Job job = new Job(root, 1, 9);
        Writer writer = job.writer(0, 0)) {
      write(writer, 7, noise(100, 1));
      write(writer, 2, noise(10, 2));
      write(writer, 7, noise(50, 3));
      Commit commit = writer.commit();
      assertFalse(commit.contentHash().isPresent());
      assertEquals(commit.location(), writer.commit().location());
      job.tracker.register(commit.location());
      for (List<PartitionSize> sizes : asList(commit.sizes(), job.tracker.sizes(0))) {
        assertEquals(2, sizes.size());
        assertEquals(7, sizes.get(1).partition());
        assertEquals(150, sizes.get(1).recordBytes());
        assertEquals(2, sizes.get(1).records());
      }
      try (Reader reader = job.reader()) {
        assertTrue(reader.read(new Batch()));
        assertFalse(reader.read(new Batch()));
        long stored = commit.sizes().stream().mapToLong(PartitionSize::storedBytes).sum();
        assertEquals(stored, reader.stats().storedBytes());
      }
    }
  }

  @Test
  void theContentHashIgnoresOrderButNotContent() {
    try (Job job = new Job(root, 1, 1)) {
      assertEquals(hash(job, 1, 2), hash(job, 2, 1));
      assertNotEquals(hash(job, 1, 2), hash(job, 1, 3));
    }
  }

  private static long hash(Job job, int... seeds) {
    try (Writer writer =
        job.client.writer(job.shuffle, 0, 0, WriterOptions.DEFAULT.contentHash(true))) {
      for (int seed : seeds) {
        write(writer, 0, noise(20, seed));
      }
      return writer.commit().contentHash().getAsLong();
    }
  }

  @Test
  void damageAndLossNameTheMap() throws IOException {
    try (Job job = new Job(root, 3, 1)) {
      job.publish(2, 17, "some record");
      Plan plan = job.tracker.plan(0, 2, 3, 0, 1);
      File object = files(root).get(0);
      try (RandomAccessFile file = new RandomAccessFile(object, "rw")) {
        int first = file.read();
        file.seek(0);
        file.write(first ^ 1);
      }
      Optional<MapAttempt> expected = Optional.of(new MapAttempt(2, 17));
      assertEquals(expected, assertThrows(OutputCorrupt.class, () -> job.read(plan)).output());
      Files.delete(object.toPath());
      assertEquals(expected, assertThrows(OutputLost.class, () -> job.read(plan)).output());
    }
  }

  @Test
  void aFailureNamesTheShuffleOfItsMap() {
    try (Job job = new Job(root, 1, 1)) {
      job.tracker.registerShuffle(7, 1, 1);
      OutputLost lost = assertThrows(OutputLost.class, () -> job.tracker.plan(7, 0, 1, 0, 1));
      assertEquals(OptionalInt.of(7), lost.shuffle());
      assertFalse(
          assertThrows(DovetailException.class, () -> job.writer(1, 0)).shuffle().isPresent());
    }
  }
}
