package io.dovetail;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;

/**
 * The driver's table of map outputs. Of two attempts of one map, the first registered wins until it
 * is replaced or unregistered. Only the methods that have an {@code Async} twin use the store.
 */
public final class Tracker implements AutoCloseable {
  private static final byte[] NO_METADATA = {};

  final long handle;
  private final Dispatcher dispatcher;

  Tracker(Client client, long handle) {
    this.handle = handle;
    this.dispatcher = client.dispatcher;
  }

  /** Starts an application. Its name is any text, and need not be unique. */
  public static Tracker create(Client client, String application) {
    return new Tracker(client, Native.newTracker(client.handle, Native.utf8(application)));
  }

  /** Makes an empty table for a shuffle of another process. It can plan, but not delete or move. */
  public static Tracker mirror(Client client, Shuffle shuffle) {
    return new Tracker(client, Native.mirror(client.handle, shuffle.bytes));
  }

  /** Takes over the application that a {@link #snapshot} describes. */
  public static Tracker restore(Client client, byte[] snapshot) {
    return new Tracker(client, Native.restore(client.handle, snapshot));
  }

  /**
   * Takes over the application that was last {@linkplain #save saved} under this name, if any,
   * whichever it is. To require an owner, use {@link #loadFor}.
   */
  public static Optional<Tracker> load(Client client, String name) {
    return loading(client, name).await();
  }

  /** {@link #load} as a future. */
  public static CompletableFuture<Optional<Tracker>> loadAsync(Client client, String name) {
    return loading(client, name).future(unwanted -> unwanted.ifPresent(Tracker::close));
  }

  /**
   * As {@link #load}, but refuses the snapshot of any other application.
   *
   * @param application what {@link #create} was given, or what {@link #application} returns
   */
  public static Optional<Tracker> loadFor(Client client, String name, String application) {
    return loadingFor(client, name, application).await();
  }

  /** {@link #loadFor} as a future. */
  public static CompletableFuture<Optional<Tracker>> loadForAsync(
      Client client, String name, String application) {
    return loadingFor(client, name, application)
        .future(unwanted -> unwanted.ifPresent(Tracker::close));
  }

  private static Operation<Optional<Tracker>> loading(Client client, String name) {
    return opening(client, () -> Native.startLoad(client.handle, Native.utf8(name)));
  }

  private static Operation<Optional<Tracker>> loadingFor(
      Client client, String name, String application) {
    return opening(
        client,
        () -> Native.startLoadFor(client.handle, Native.utf8(name), Native.utf8(application)));
  }

  private static Operation<Optional<Tracker>> opening(Client client, LongSupplier start) {
    return new Operation<>(
        client.dispatcher,
        start,
        reply ->
            reply.numbers.length == 0
                ? Optional.empty()
                : Optional.of(new Tracker(client, reply.numbers[0])));
  }

  /** The application's unique name, as it stands in keys and in {@code dovetail ls}. */
  public String application() {
    return new String(Native.application(handle).blobs[0], StandardCharsets.UTF_8);
  }

  /** Adds a shuffle. Registering it again with more maps grows it. */
  public Shuffle registerShuffle(int id, int maps, int partitions) {
    return new Shuffle(Native.registerShuffle(handle, id, maps, partitions, false).blobs[0]);
  }

  /**
   * The descriptor that {@link #registerShuffle} would give, with no lease written for it. An
   * engine whose outputs may all be inline can leave registering until one is not.
   */
  public Shuffle describeShuffle(int id, int maps, int partitions) {
    return new Shuffle(Native.registerShuffle(handle, id, maps, partitions, true).blobs[0]);
  }

  /** The descriptor of a registered shuffle. */
  public Shuffle shuffle(int id) {
    return new Shuffle(Native.shuffle(handle, id).blobs[0]);
  }

  /** The ids of the registered shuffles. */
  public int[] shuffles() {
    return Native.shuffles(handle).ints();
  }

  /** Registers a map's output, or returns false if another attempt is registered. */
  public boolean register(Location location) {
    return register(location, NO_METADATA);
  }

  /** As {@link #register(Location)}, and keeps up to 64 KiB of the caller's own with it. */
  public boolean register(Location location, byte[] metadata) {
    return Native.register(handle, location.bytes, metadata);
  }

  /** Registers a map's output in place of any other. */
  public void replace(Location location) {
    replace(location, NO_METADATA);
  }

  /** As {@link #replace(Location)}, and keeps up to 64 KiB of the caller's own with it. */
  public void replace(Location location, byte[] metadata) {
    Native.replace(handle, location.bytes, metadata);
  }

  /**
   * Forgets a map's output; the object stays in the store. Returns false, and changes nothing, if
   * this attempt is not the registered one.
   */
  public boolean unregister(int shuffle, int map, long attempt) {
    return Native.unregister(handle, shuffle, map, attempt);
  }

  /** A map's registered output, if any. */
  public Optional<MapOutput> output(int shuffle, int map) {
    Reply reply = Native.output(handle, shuffle, map);
    return reply.blobs.length == 0 ? Optional.empty() : Optional.of(new MapOutput(reply));
  }

  /** The maps that have no registered output, ascending. */
  public int[] missing(int shuffle) {
    return Native.missing(handle, shuffle).ints();
  }

  /**
   * Plans to read a range of partitions from a range of maps. Ranges leave out their ends.
   *
   * @throws DovetailException.OutputLost if the shuffle or one of the maps is not registered
   */
  public Plan plan(int shuffle, int startMap, int endMap, int startPartition, int endPartition) {
    return new Plan(
        Native.planRange(handle, shuffle, startMap, endMap, startPartition, endPartition).blobs[0]);
  }

  /** As {@link #plan(int, int, int, int, int)}, for a list of maps. */
  public Plan plan(int shuffle, int[] maps, int startPartition, int endPartition) {
    return new Plan(Native.planList(handle, shuffle, maps, startPartition, endPartition).blobs[0]);
  }

  /**
   * Whether {@link #proposeMerge} could ever propose anything for a shuffle of this shape, with
   * these settings. If not, an engine need not ask.
   */
  public boolean mayMerge(int shuffle) {
    return Native.mayMerge(handle, shuffle);
  }

  /**
   * The next merge that is worth doing, if there is one now. Ask after each commit is registered,
   * or ask until there is none. Each merge is proposed once, and may be left undone.
   *
   * @param readers how many tasks will read the shuffle: its partitions, or fewer if tasks will
   *     read several each
   */
  public Optional<Merge> proposeMerge(int shuffle, int readers) {
    return propose(shuffle, readers, false);
  }

  /**
   * Like {@link #proposeMerge}, for an engine that merges when its readers have started. It waits
   * for no more outputs, so register just those that must be read from a store, in a {@link
   * #mirror}, and then ask until there is none.
   */
  public Optional<Merge> proposeMergeNow(int shuffle, int readers) {
    return propose(shuffle, readers, true);
  }

  private Optional<Merge> propose(int shuffle, int readers, boolean isNow) {
    Reply reply = Native.proposeMerge(handle, shuffle, readers, isNow);
    return reply.blobs.length == 0 ? Optional.empty() : Optional.of(new Merge(reply));
  }

  /**
   * Records a pack. Plans made afterwards use it where that saves requests, and only for the
   * attempts that are registered then.
   */
  public void registerPack(Pack pack) {
    Native.registerPack(handle, pack.bytes);
  }

  /** A shuffle's registered packs, as a mirror would need them. */
  public List<Pack> packs(int shuffle) {
    byte[][] packs = Native.packs(handle, shuffle).blobs;
    return Arrays.stream(packs).map(Pack::new).collect(Collectors.toList());
  }

  /**
   * The whole table as bytes, for {@link #restore}. Bytes that are kept outside the store do not
   * keep a sweep away, and go stale after {@link #relocate}. What {@link #save} stores has neither
   * fault.
   */
  public byte[] snapshot() {
    return Native.snapshot(handle).blobs[0];
  }

  /** The partitions that hold records, ascending, summed over the registered outputs. */
  public List<PartitionSize> sizes(int shuffle) {
    return sizing(shuffle).await();
  }

  /** {@link #sizes} as a future. */
  public CompletableFuture<List<PartitionSize>> sizesAsync(int shuffle) {
    return sizing(shuffle).future();
  }

  private Operation<List<PartitionSize>> sizing(int shuffle) {
    return new Operation<>(
        dispatcher,
        () -> Native.startSizes(handle, shuffle),
        reply -> PartitionSize.list(reply.numbers, 0));
  }

  /** Reads each output's footer. Unregisters and returns the maps whose objects are gone or cut. */
  public int[] verify(int shuffle) {
    return verifying(shuffle).await();
  }

  /** {@link #verify} as a future. */
  public CompletableFuture<int[]> verifyAsync(int shuffle) {
    return verifying(shuffle).future();
  }

  private Operation<int[]> verifying(int shuffle) {
    return new Operation<>(dispatcher, () -> Native.startVerify(handle, shuffle), Reply::ints);
  }

  /**
   * Copies outputs off each {@code draining-root} and counts them. It replaces their locations, in
   * saved snapshots too.
   */
  public long relocate() {
    return relocating().await();
  }

  /** {@link #relocate} as a future. */
  public CompletableFuture<Long> relocateAsync() {
    return relocating().future();
  }

  private Operation<Long> relocating() {
    return new Operation<>(
        dispatcher, () -> Native.startRelocate(handle), reply -> reply.numbers[0]);
  }

  /**
   * Stores a snapshot durably, in place of the last one of that name.
   *
   * @throws DovetailException.InvalidArgument if that is another application's, which is alive or
   *     has outputs
   */
  public void save(String name) {
    saving(name).await();
  }

  /** {@link #save} as a future. */
  public CompletableFuture<Void> saveAsync(String name) {
    return saving(name).future();
  }

  private Operation<Void> saving(String name) {
    return Operation.withoutResult(dispatcher, () -> Native.startSave(handle, Native.utf8(name)));
  }

  /** Deletes a saved snapshot, if there is one. Another application's is refused as by save. */
  public void deleteSnapshot(String name) {
    deletingSnapshot(name).await();
  }

  /** {@link #deleteSnapshot} as a future. */
  public CompletableFuture<Void> deleteSnapshotAsync(String name) {
    return deletingSnapshot(name).future();
  }

  private Operation<Void> deletingSnapshot(String name) {
    return Operation.withoutResult(
        dispatcher, () -> Native.startDeleteSnapshot(handle, Native.utf8(name)));
  }

  /**
   * Unregisters a shuffle and deletes its objects, losing attempts included. It can be repeated.
   */
  public void deleteShuffle(int shuffle) {
    deletingShuffle(shuffle).await();
  }

  /** {@link #deleteShuffle} as a future. */
  public CompletableFuture<Void> deleteShuffleAsync(int shuffle) {
    return deletingShuffle(shuffle).future();
  }

  private Operation<Void> deletingShuffle(int shuffle) {
    return Operation.withoutResult(dispatcher, () -> Native.startDeleteShuffle(handle, shuffle));
  }

  /** Deletes every shuffle of this application. */
  public void deleteAll() {
    deletingAll().await();
  }

  /** {@link #deleteAll} as a future. */
  public CompletableFuture<Void> deleteAllAsync() {
    return deletingAll().future();
  }

  private Operation<Void> deletingAll() {
    return Operation.withoutResult(dispatcher, () -> Native.startDeleteAll(handle));
  }

  /** Releases the table. It deletes nothing, and operations that have started run to their end. */
  @Override
  public void close() {
    Native.free(handle);
  }
}
