package io.dovetail;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.S3Server;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.function.Executable;

/** A client and a tracker with one shuffle, whose id is 0, and the helpers that tests share. */
final class Job implements AutoCloseable {
  final Client client;
  final Tracker tracker;
  final Shuffle shuffle;

  Job(Map<String, String> settings, int maps, int partitions) {
    Map<String, String> all = new HashMap<>(settings);
    // A lease would join the files and requests that tests count, at a moment of its own.
    all.put("default.lease.timeout", "off");
    client = new Client(all);
    tracker = Tracker.create(client, "test");
    shuffle = tracker.registerShuffle(0, maps, partitions);
  }

  Job(Path root, int maps, int partitions) {
    this(settings("root", root.toString()), maps, partitions);
  }

  Job(S3Server store, int maps, int partitions, String... namesAndValues) {
    this(withStore(store, settings(namesAndValues)), maps, partitions);
  }

  private static Map<String, String> withStore(S3Server store, Map<String, String> settings) {
    settings.putAll(store.settings("s3://shuffle/root"));
    return settings;
  }

  Writer writer(int map, long attempt) {
    return client.writer(shuffle, map, attempt);
  }

  /** Commits and registers texts, all in partition 0. */
  Location publish(int map, long attempt, String... texts) {
    try (Writer writer = writer(map, attempt)) {
      for (String text : texts) {
        write(writer, 0, text.getBytes(UTF_8));
      }
      Location location = writer.commit().location();
      tracker.replace(location);
      return location;
    }
  }

  Plan planAll() {
    return tracker.plan(0, 0, shuffle.maps(), 0, shuffle.partitions());
  }

  Reader reader() {
    return client.reader(planAll());
  }

  List<byte[]> read(Plan plan) {
    List<byte[]> records = new ArrayList<>();
    try (Reader reader = client.reader(plan)) {
      for (Batch batch = new Batch(); reader.read(batch); ) {
        records.addAll(records(batch));
      }
    }
    return records;
  }

  List<String> texts(Plan plan) {
    List<String> texts = new ArrayList<>();
    read(plan).forEach(record -> texts.add(new String(record, UTF_8)));
    return texts;
  }

  long memoryUsed() {
    return client.counters().get("memory.used");
  }

  @Override
  public void close() {
    tracker.close();
    client.close();
  }

  static Map<String, String> settings(String... namesAndValues) {
    Map<String, String> settings = new HashMap<>();
    for (int i = 0; i < namesAndValues.length; i += 2) {
      settings.put(namesAndValues[i], namesAndValues[i + 1]);
    }
    return settings;
  }

  static void write(Writer writer, int partition, byte[] record) {
    writer.write(partition, record, 0, record.length);
  }

  static List<byte[]> records(Batch batch) {
    List<byte[]> records = new ArrayList<>();
    for (int i = 0, at = batch.offset(); i < batch.size(); at += batch.lengths()[i++]) {
      records.add(Arrays.copyOfRange(batch.data(), at, at + batch.lengths()[i]));
    }
    return records;
  }

  static byte[] noise(int length, long seed) {
    byte[] bytes = new byte[length];
    new Random(seed).nextBytes(bytes);
    return bytes;
  }

  static <T extends Throwable> T assertFails(Class<T> type, String words, Executable call) {
    T error = assertThrows(type, call);
    assertTrue(error.getMessage().contains(words), error.getMessage());
    return error;
  }
}
