package io.dovetail.spark.task;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.Location;
import io.dovetail.Reader;
import io.dovetail.Shuffle;
import io.dovetail.Writer;
import io.dovetail.WriterOptions;
import io.dovetail.spark.compat.CounterSource;
import io.dovetail.spark.compat.SparkProcess;
import io.dovetail.spark.conf.ClientSettings;
import io.dovetail.spark.conf.DriverHadoop;
import io.dovetail.spark.conf.HdfsLogin;
import io.dovetail.spark.conf.SharedFolders;
import io.dovetail.spark.conf.SparkSetup;
import io.dovetail.spark.merge.MergeEndpoint;
import io.dovetail.spark.merge.Merger;
import io.dovetail.spark.peers.Peers;
import io.dovetail.spark.uploads.Uploads;
import io.dovetail.spark.usage.StageMeters;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The one client of a driver or an executor, and what its tasks share. It opens on first use. */
public final class SharedClient {
  private static final Logger LOG = LoggerFactory.getLogger(SharedClient.class);
  private static final int ABORT_SECONDS = 5;

  private final SparkConf conf;
  private final Map<Integer, ShuffleMirror> mirrors = new ConcurrentHashMap<>();
  private final Map<Integer, Shuffle> written = new ConcurrentHashMap<>();
  private final Set<Writer> writers = ConcurrentHashMap.newKeySet();
  private final MergeEndpoint mergeEndpoint = new MergeEndpoint();
  private final Merger merger = new Merger(mergeEndpoint);
  private final HdfsLogin hdfsLogin = new HdfsLogin();
  private Client client;
  private SharedFolders folders;
  private CounterSource source;
  private volatile StageMeters meters;
  private volatile Peers peers;
  private volatile Uploads uploads;
  private boolean stopping;

  public SharedClient(SparkConf conf) {
    this.conf = conf;
  }

  public synchronized Client get() {
    if (stopping) {
      throw new IllegalStateException("Dovetail has stopped, since Spark is stopping");
    }
    if (client == null) {
      try {
        Map<String, String> settings =
            ClientSettings.from(
                conf,
                SparkProcess.localDirs(),
                SparkProcess.encryptionKey(),
                new DriverHadoop(conf));
        hdfsLogin.share(conf, settings);
        client = new Client(settings);
        folders = new SharedFolders(conf, settings);
      } catch (DovetailException.InvalidArgument e) {
        throw new IllegalArgumentException(
            "Dovetail refuses the settings under " + ClientSettings.PREFIX + "*: " + e.getMessage(),
            e);
      }
      source = new CounterSource(client);
      meters = new StageMeters(client);
      peers = new Peers(client, SparkSetup.isLocal(conf));
      uploads = new Uploads();
      source.register();
      LOG.info(
          "Dovetail's native memory budget is {} MiB",
          client.counters().get("memory.budget") >> 20);
    }
    return client;
  }

  /** The client as a task uses it, so that what the task asks of the store counts for its stage. */
  public Client of(TaskContext task) {
    folders().require(task);
    return metered(task);
  }

  private synchronized SharedFolders folders() {
    get();
    return folders;
  }

  private synchronized Client metered(TaskContext task) {
    get();
    return meters.of(task);
  }

  /** Pass the writer to {@link #endMap} after its commit, or else to {@link #abort}. */
  public Writer writer(Shuffle shuffle, TaskContext task, WriterOptions options) {
    folders().require(task);
    return open(shuffle, task, options);
  }

  private synchronized Writer open(Shuffle shuffle, TaskContext task, WriterOptions options) {
    try (Client labelled = metered(task).labelled(TaskLabels.of(task))) {
      // Not the map id, which all attempts of a map share under the old fetch protocol.
      Writer writer = labelled.writer(shuffle, task.partitionId(), task.taskAttemptId(), options);
      writers.add(writer);
      written.put(shuffle.id(), shuffle);
      return writer;
    }
  }

  /** Does not wait for the store, so that a killed task ends at once. */
  public void abort(Writer writer) {
    writer
        .abortAsync()
        .whenComplete(
            (nothing, failure) -> {
              writers.remove(writer);
              writer.close();
            });
  }

  /**
   * Returns when the task may end, which for the last of a stage is when all its output is durable.
   * Gives the address of this executor if it keeps a copy, or else null.
   */
  public String endMap(Writer writer, Location location, TaskContext task) {
    writers.remove(writer);
    String holder = writer.keepsCopy() ? peers.offer() : null;
    long start = System.nanoTime();
    uploads.endTask(writer, location, task, meters.reporter(task));
    meters.addWait(task, System.nanoTime() - start);
    return holder;
  }

  Reader reader(ReadRequest request, TaskContext task) {
    Client metered = of(task);
    ShuffleMirror.Route route = null;
    while (route == null) {
      ShuffleMirror mirror = mirrorOf(request, metered);
      Optional<int[]> stored = mirror.mapsToMerge(request);
      if (stored.isPresent()) {
        long start = System.nanoTime();
        merger.prepare(metered, request.shuffleId, stored.get(), request.readers(), task);
        meters.addWait(task, System.nanoTime() - start);
        mirror.merged(stored.get());
      }
      route = mirror.route(request, task);
    }
    try (Client labelled = metered.labelled(TaskLabels.of(task))) {
      return route.open(labelled);
    }
  }

  private ShuffleMirror mirrorOf(ReadRequest request, Client open) {
    if (!mirrors.containsKey(request.shuffleId)) {
      mirrors.forEach(
          (shuffleId, mirror) -> {
            if (mirror.isWorthClosing()) {
              closeMirror(shuffleId);
            }
          });
    }
    return mirrors.computeIfAbsent(
        request.shuffleId, id -> new ShuffleMirror(open, request.shuffle, mergeEndpoint, peers));
  }

  void noteMissedCopies(ReadRequest request, int[] maps) {
    ShuffleMirror mirror = maps.length == 0 ? null : mirrors.get(request.shuffleId);
    if (mirror != null) {
      mirror.noteMissedCopies(maps);
    }
  }

  /** Frees all that this executor holds of a shuffle. */
  public void forget(int shuffleId) {
    closeMirror(shuffleId);
    Shuffle shuffle = written.remove(shuffleId);
    if (shuffle != null) {
      uploads.cancel(shuffleId).thenRun(() -> peers.dropCopies(shuffle));
    }
  }

  private void closeMirror(int shuffleId) {
    ShuffleMirror mirror = mirrors.remove(shuffleId);
    if (mirror != null) {
      mirror.close();
    }
  }

  /** Ends all writing, so that no upload is left open and no object appears after the clean-up. */
  public void abortWriters() {
    synchronized (this) {
      stopping = true;
    }
    merger.stop();
    if (uploads != null) {
      uploads.stop();
    }
    CompletableFuture<?>[] aborts =
        writers.stream().map(Writer::abortAsync).toArray(CompletableFuture<?>[]::new);
    try {
      CompletableFuture.allOf(aborts).get(ABORT_SECONDS, TimeUnit.SECONDS);
    } catch (ExecutionException | TimeoutException e) {
      LOG.warn("Dovetail may have left unfinished uploads in the store", e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  public synchronized void close() {
    mirrors.keySet().forEach(this::closeMirror);
    if (client != null) {
      peers.close();
      meters.close();
      source.refresh();
      client.close();
    }
    hdfsLogin.close();
  }
}
