package io.dovetail;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Collections;

/** The Java twin of {@code benches/boundary/bench.c}, whose input and protocol it shares. */
final class Benchmark {
  private static final int LENGTH = 200;
  private static final int FIXED_WIDTH = 136;
  private static final int PARTITIONS = 200;
  private static final int BATCH = 1280;

  private final Client client;
  private final Tracker tracker;
  private final byte[] input;
  private final int[][] partitions;

  private Benchmark(Client client, Tracker tracker, byte[] input) {
    this.client = client;
    this.tracker = tracker;
    this.input = input;
    int records = input.length / (LENGTH + Integer.BYTES);
    ByteBuffer tail = ByteBuffer.wrap(input, records * LENGTH, records * Integer.BYTES);
    IntBuffer numbers = tail.order(ByteOrder.nativeOrder()).asIntBuffer();
    partitions = new int[records / BATCH][BATCH];
    for (int[] batch : partitions) {
      numbers.get(batch);
    }
  }

  public static void main(String[] arguments) throws IOException {
    try (Client client = new Client(Collections.singletonMap("root", arguments[0]));
        Tracker tracker = Tracker.create(client, "bench")) {
      Benchmark benchmark = null;
      while (System.in.read() >= 0) {
        if (benchmark == null) {
          benchmark = new Benchmark(client, tracker, Files.readAllBytes(Paths.get(arguments[1])));
        }
        benchmark.time("java-opaque", 0);
        benchmark.time("java-planes", FIXED_WIDTH);
        System.out.println();
      }
    }
  }

  private void time(String name, int fixedWidth) {
    Shuffle shuffle = tracker.registerShuffle(0, 1, PARTITIONS);
    int[] lengths = new int[BATCH];
    Arrays.fill(lengths, LENGTH);
    long total = (long) partitions.length * BATCH * LENGTH;

    long start = System.nanoTime();
    WriterOptions options = WriterOptions.DEFAULT.fixedWidth(fixedWidth);
    try (Writer writer = client.writer(shuffle, 0, 0, options)) {
      for (int i = 0; i < partitions.length; i++) {
        writer.write(Batch.wrap(input, i * BATCH * LENGTH, lengths, partitions[i], BATCH));
      }
      tracker.replace(writer.commit().location());
    }
    System.out.println(name + "-write " + total * 1e3 / (System.nanoTime() - start));

    start = System.nanoTime();
    long bytes = 0;
    try (Reader reader = client.reader(tracker.plan(0, 0, 1, 0, PARTITIONS))) {
      for (Batch batch = new Batch(BATCH * LENGTH, BATCH); reader.read(batch); ) {
        bytes += batch.bytes();
      }
    }
    System.out.println(name + "-read " + total * 1e3 / (System.nanoTime() - start));
    tracker.deleteShuffle(0);
    if (bytes != total) {
      throw new AssertionError("read " + bytes + " bytes of " + total);
    }
  }
}
