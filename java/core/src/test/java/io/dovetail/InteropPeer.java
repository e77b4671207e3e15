package io.dovetail;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.stream.IntStream;

/** The Java side of {@code tests/interop/run}. */
final class InteropPeer {
  private static final int MAPS = 3;
  private static final int PARTITIONS = 5;
  private static final int RECORDS = 500;
  private static final int LARGE = 1_500_000;

  private InteropPeer() {}

  public static void main(String[] arguments) throws IOException {
    try (Client client = new Client(Collections.singletonMap("root", arguments[1]))) {
      switch (arguments[0]) {
        case "write":
          writeAll(client);
          break;
        case "read":
          readAll(client);
          break;
        case "write-arrow":
          writeArrow(client);
          break;
        default:
          readArrow(client);
      }
    }
  }

  private static void writeArrow(Client client) throws IOException {
    int[] partitions = IntStream.range(0, RECORDS).map(id -> id % PARTITIONS).toArray();
    try (Tracker tracker = Tracker.create(client, "test");
        ArrowRows rows = new ArrowRows()) {
      Shuffle shuffle = tracker.registerShuffle(0, 1, PARTITIONS);
      try (ArrowWriter writer =
          client.arrowWriter(shuffle, 0, 0, WriterOptions.DEFAULT, rows.schema)) {
        rows.export(0, RECORDS, array -> writer.write(partitions, rows.schema, array));
        tracker.register(writer.commit().location());
      }
      sendPlan(tracker);
    }
  }

  private static void readArrow(Client client) throws IOException {
    try (ArrowReader reader = client.arrowReader(receivePlan());
        ArrowRows rows = new ArrowRows()) {
      check(rows.read(reader).equals(ArrowRows.dealt(RECORDS, PARTITIONS)), "a row");
    }
  }

  private static void sendPlan(Tracker tracker) throws IOException {
    System.out.write(tracker.plan(0, 0, 1, 0, PARTITIONS).toBytes());
    System.out.flush();
  }

  private static Plan receivePlan() throws IOException {
    ByteArrayOutputStream sent = new ByteArrayOutputStream();
    for (int next; (next = System.in.read()) >= 0; ) {
      sent.write(next);
    }
    return Plan.fromBytes(sent.toByteArray());
  }

  private static byte[] record(int map, int index) {
    byte[] record = new byte[index == 7 ? LARGE : index * 7 % 300];
    for (int i = 0; i < record.length; i++) {
      record[i] = (byte) (map * 31 + index + i / 3);
    }
    return record;
  }

  private static void writeAll(Client client) throws IOException {
    try (Tracker tracker = Tracker.create(client, "test")) {
      Shuffle shuffle = tracker.registerShuffle(0, MAPS, PARTITIONS);
      for (int map = 0; map < MAPS; map++) {
        WriterOptions options = WriterOptions.DEFAULT.fixedWidth(map * 8);
        try (Writer writer = client.writer(shuffle, map, -1 - map, options)) {
          for (int index = 0; index < RECORDS; index++) {
            byte[] record = record(map, index);
            writer.write(index % PARTITIONS, record, 0, record.length);
          }
          tracker.register(writer.commit().location());
        }
      }
      tracker.save("interop");
      sendPlan(tracker);
    }
  }

  private static void readAll(Client client) throws IOException {
    readMap(client, receivePlan(), 0);
    try (Tracker tracker = Tracker.load(client, "interop").get()) {
      for (int map = 0; map < MAPS; map++) {
        readMap(client, tracker.plan(0, map, map + 1, 0, PARTITIONS), map);
      }
    }
  }

  private static void readMap(Client client, Plan plan, int map) {
    check(plan.attempts().get(0).attempt() == -1 - map, "the attempt");
    int[] seen = new int[PARTITIONS];
    try (Reader reader = client.reader(plan)) {
      for (Batch batch = new Batch(0, 1); reader.read(batch); ) {
        int partition = batch.partitions()[0];
        int index = partition + PARTITIONS * seen[partition]++;
        check(Arrays.equals(batch.data(), record(map, index)), "record " + index);
      }
    }
    check(Arrays.stream(seen).sum() == RECORDS, "the number of records");
  }

  private static void check(boolean holds, String what) {
    if (!holds) {
      throw new AssertionError(what + " is wrong");
    }
  }
}
