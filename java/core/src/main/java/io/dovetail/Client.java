package io.dovetail;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;

/**
 * Owns the settings, the stores and the memory budget. Make one for each executor or worker. While
 * one is open, the library logs to the {@code java.util.logging} logger {@code io.dovetail}.
 */
public final class Client implements AutoCloseable {
  final long handle;
  final Dispatcher dispatcher;
  private final boolean isDerived;

  /** Checks the settings, of which only {@code root} is required. It uses no network. */
  public Client(Map<String, String> settings) {
    Library.require();
    handle = Native.newClient(namesAndValues(settings));
    dispatcher = new Dispatcher(handle);
    isDerived = false;
    NativeLog.opened(this);
  }

  private Client(Client parent, long handle) {
    this.handle = handle;
    dispatcher = parent.dispatcher;
    isDerived = true;
  }

  /**
   * The text that wins for each setting that is given here or in the {@code settings-file}, under
   * its usual name. It is for a plugin that derives {@code default.} settings from others, such as
   * {@code root}. Names are checked, but values are not, and some are secrets.
   */
  public static Map<String, String> resolve(Map<String, String> settings) {
    Library.require();
    byte[][] texts = Native.resolveSettings(namesAndValues(settings)).blobs;
    Map<String, String> resolved = new TreeMap<>();
    for (int i = 0; i < texts.length; i += 2) {
      resolved.put(
          new String(texts[i], StandardCharsets.UTF_8),
          new String(texts[i + 1], StandardCharsets.UTF_8));
    }
    return resolved;
  }

  private static byte[][] namesAndValues(Map<String, String> settings) {
    List<byte[]> texts = new ArrayList<>();
    settings.forEach(
        (name, value) -> {
          if (name == null || value == null) {
            throw DovetailException.invalid("the setting " + name + " is null");
          }
          texts.add(Native.utf8(name));
          texts.add(Native.utf8(value));
        });
    return texts.toArray(new byte[0][]);
  }

  /** Writes, reads and deletes a small object in each writable root. */
  public void check() {
    checking().await();
  }

  /** {@link #check} as a future. */
  public CompletableFuture<Void> checkAsync() {
    return checking().future();
  }

  private Operation<Void> checking() {
    return Operation.withoutResult(dispatcher, () -> Native.startCheck(handle));
  }

  /**
   * Memory use and running totals by name, such as {@code memory.used} and {@code requests.get}.
   */
  public Map<String, Long> counters() {
    Reply reply = Native.counters(handle);
    Map<String, Long> counters = new TreeMap<>();
    for (int i = 0; i < reply.numbers.length; i++) {
      counters.put(new String(reply.blobs[i], StandardCharsets.UTF_8), reply.numbers[i]);
    }
    return counters;
  }

  /**
   * A client that shares all that this one has, but whose {@linkplain #counters totals} count only
   * the writers, readers and merges made from it: one for a stage, say. They count here too.
   * Closing it ends none of them, and fails no future.
   */
  public Client metered() {
    return new Client(this, Native.meteredClient(handle));
  }

  /**
   * The same client, but that traces of the writers and readers made from it carry these labels
   * too. The settings choose tasks by the labels {@code query}, {@code stage} and {@code task}, any
   * of which may be empty, null or missing. Close it once it has made them: that ends none of them.
   */
  public Client labelled(Map<String, String> labels) {
    Map<String, String> given = new HashMap<>(labels);
    given.replaceAll((name, value) -> value == null ? "" : value);
    return new Client(this, Native.labelledClient(handle, namesAndValues(given)));
  }

  /**
   * A client that shares all that this one has, for outputs that only this process will read.
   * Unless {@code encryption.key} is set, it encrypts under a random key that never leaves native
   * memory, so only it and the clients made from it can read what it writes. Its tasks are then
   * traced only under a {@code trace.key}. It also passes over {@code default.compression}, by
   * which an engine says that its records come compressed or encrypted.
   */
  public Client confidential() {
    return new Client(this, Native.confidentialClient(handle));
  }

  /** Opens the writer of one attempt of one map, with the default options. */
  public Writer writer(Shuffle shuffle, int map, long attempt) {
    return writer(shuffle, map, attempt, WriterOptions.DEFAULT);
  }

  /** Opens the writer of one attempt of one map. It does not wait. */
  public Writer writer(Shuffle shuffle, int map, long attempt, WriterOptions options) {
    return open(shuffle, map, attempt, options, 0);
  }

  /**
   * Opens a writer of Arrow batches. It does not wait.
   *
   * @param schema the address of an {@code ArrowSchema}: a struct with a child for each column, the
   *     same for all maps. It stays yours.
   */
  public ArrowWriter arrowWriter(
      Shuffle shuffle, int map, long attempt, WriterOptions options, long schema) {
    if (schema == 0) {
      throw DovetailException.invalid("0 is not the address of an ArrowSchema");
    }
    return new ArrowWriter(open(shuffle, map, attempt, options, schema));
  }

  private Writer open(Shuffle shuffle, int map, long attempt, WriterOptions options, long schema) {
    return new Writer(
        Native.newWriter(
            handle,
            shuffle.bytes,
            map,
            attempt,
            options.fixedWidth,
            options.precompressed,
            options.contentHash,
            options.hasNonce,
            options.nonce,
            options.inlineBytes,
            options.uploadBehind,
            schema),
        dispatcher);
  }

  /** Opens a reader of one plan. */
  public Reader reader(Plan plan) {
    return reader(Collections.singletonList(plan));
  }

  /** Opens a reader that joins neighbouring ranges across the plans. It does not wait. */
  public Reader reader(List<Plan> plans) {
    return new Reader(Native.newReader(handle, bytesOf(plans)), dispatcher);
  }

  /** Opens a reader of the Arrow batches in one plan. */
  public ArrowReader arrowReader(Plan plan) {
    return arrowReader(Collections.singletonList(plan));
  }

  /** Opens a reader of what Arrow writers wrote. It does not wait. */
  public ArrowReader arrowReader(List<Plan> plans) {
    return new ArrowReader(Native.newArrowReader(handle, bytesOf(plans)));
  }

  private static byte[][] bytesOf(List<Plan> plans) {
    return plans.stream().map(plan -> plan.bytes).toArray(byte[][]::new);
  }

  /**
   * Opens a reader that asks peers for their {@link Copies}: the output of {@code maps[i]} is
   * thought to be with {@code peers[i]}. Whatever a peer does not deliver, or delivers damaged, is
   * read from the store.
   */
  public Reader reader(Plan plan, int[] maps, int[] peers) {
    if (maps.length != peers.length) {
      throw DovetailException.invalid(maps.length + " maps have " + peers.length + " peers");
    }
    return new Reader(Native.newReaderWithPeers(handle, plan.bytes, maps, peers), dispatcher);
  }

  /** The setting {@code inline.size}, in bytes. */
  public int inlineSize() {
    return (int) Native.inlineSize(handle);
  }

  /**
   * Rebuilds a location from the object itself, for engines whose tasks cannot send one back. The
   * writer must have been given this {@linkplain WriterOptions#nonce nonce}.
   */
  public Location locate(Shuffle shuffle, int map, long attempt, long nonce) {
    return locating(shuffle, map, attempt, nonce, 0).await();
  }

  /** {@link #locate} as a future. */
  public CompletableFuture<Location> locateAsync(
      Shuffle shuffle, int map, long attempt, long nonce) {
    return locateAsync(shuffle, map, attempt, nonce, 0);
  }

  /**
   * {@link #locate} as a future, with the same one request. An object of up to {@code inlineBytes},
   * and up to {@code inline.size}, comes whole {@linkplain Location#isInline in its location}.
   */
  public CompletableFuture<Location> locateAsync(
      Shuffle shuffle, int map, long attempt, long nonce, int inlineBytes) {
    return locating(shuffle, map, attempt, nonce, inlineBytes).future();
  }

  private Operation<Location> locating(
      Shuffle shuffle, int map, long attempt, long nonce, int inlineBytes) {
    return new Operation<>(
        dispatcher,
        () -> Native.startLocate(handle, shuffle.bytes, map, attempt, nonce, inlineBytes),
        reply -> new Location(reply.blobs[0]));
  }

  /**
   * Cuts a plan between records, into pieces of about {@code maxBytes} stored bytes at most, in
   * order. A plan with no records gives no pieces.
   */
  public List<Plan> split(Plan plan, long maxBytes) {
    return splitting(plan, maxBytes).await();
  }

  /** {@link #split} as a future. */
  public CompletableFuture<List<Plan>> splitAsync(Plan plan, long maxBytes) {
    return splitting(plan, maxBytes).future();
  }

  private Operation<List<Plan>> splitting(Plan plan, long maxBytes) {
    return new Operation<>(
        dispatcher,
        () -> Native.startSplit(handle, plan.bytes, maxBytes),
        reply -> {
          List<Plan> pieces = new ArrayList<>(reply.blobs.length);
          for (byte[] piece : reply.blobs) {
            pieces.add(new Plan(piece));
          }
          return pieces;
        });
  }

  /**
   * Copies a range of partitions of some outputs into a pack, from which a reader gets all their
   * blocks with one request. Give the result to {@link Tracker#registerPack}. It needs no
   * encryption key. A merge that fails or is cancelled changes nothing.
   */
  public Pack merge(List<Location> locations, int startPartition, int endPartition) {
    return merging(locations, startPartition, endPartition).await();
  }

  /** {@link #merge} as a future. */
  public CompletableFuture<Pack> mergeAsync(
      List<Location> locations, int startPartition, int endPartition) {
    return merging(locations, startPartition, endPartition).future();
  }

  private Operation<Pack> merging(List<Location> locations, int start, int end) {
    byte[][] bytes = locations.stream().map(location -> location.bytes).toArray(byte[][]::new);
    return new Operation<>(
        dispatcher,
        () -> Native.startMerge(handle, bytes, start, end),
        reply -> new Pack(reply.blobs[0]));
  }

  /**
   * Fails every pending future with {@link DovetailException.Cancelled}. Open trackers, writers and
   * readers still serve blocking calls, and the client's threads end when the last is closed. That
   * last close waits up to 5 seconds for aborted uploads to be removed.
   */
  @Override
  public void close() {
    if (isDerived) {
      Native.free(handle);
    } else {
      dispatcher.stop();
      Native.free(handle);
      NativeLog.closed(this);
    }
  }
}
