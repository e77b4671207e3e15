package io.dovetail.spark.task;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.Location;
import io.dovetail.Plan;
import io.dovetail.Reader;
import io.dovetail.Shuffle;
import io.dovetail.Writer;
import io.dovetail.WriterOptions;
import io.dovetail.spark.compat.CounterSource;
import io.dovetail.spark.compat.SparkProcess;
import io.dovetail.spark.conf.ClientSettings;
import io.dovetail.spark.conf.DriverHadoop;
import io.dovetail.spark.merge.MergeEndpoint;
import io.dovetail.spark.merge.Merger;
import io.dovetail.spark.usage.StageMeters;
import java.util.Map;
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
  private final Set<Writer> writers = ConcurrentHashMap.newKeySet();
  private final MergeEndpoint mergeEndpoint = new MergeEndpoint();
  private final Merger merger = new Merger(mergeEndpoint);
  private Client client;
  private CounterSource source;
  private StageMeters meters;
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
        client =
            new Client(
                ClientSettings.from(
                    conf,
                    SparkProcess.localDirs(),
                    SparkProcess.encryptionKey(),
                    new DriverHadoop(conf)));
      } catch (DovetailException.InvalidArgument e) {
        throw new IllegalArgumentException(
            "Dovetail refuses the settings under " + ClientSettings.PREFIX + "*: " + e.getMessage(),
            e);
      }
      source = new CounterSource(client);
      meters = new StageMeters(client);
      source.register();
      LOG.info(
          "Dovetail's native memory budget is {} MiB",
          client.counters().get("memory.budget") >> 20);
    }
    return client;
  }

  /** The client as a task uses it, so that what the task asks of the store counts for its stage. */
  public synchronized Client of(TaskContext task) {
    get();
    return meters.of(task);
  }

  /** Pass the writer to {@link #release} when done. */
  public synchronized Writer writer(Shuffle shuffle, TaskContext task, WriterOptions options) {
    try (Client labelled = of(task).labelled(TaskLabels.of(task))) {
      // Not the map id, which all attempts of a map share under the old fetch protocol.
      Writer writer = labelled.writer(shuffle, task.partitionId(), task.taskAttemptId(), options);
      writers.add(writer);
      return writer;
    }
  }

  Reader reader(ReadRequest request, TaskContext task) {
    try (Client labelled = of(task).labelled(TaskLabels.of(task))) {
      return labelled.reader(plan(request, task));
    }
  }

  /** Does not wait for the store, so that a killed task ends at once. */
  public void release(Writer writer, boolean committed) {
    if (committed) {
      close(writer);
    } else {
      writer.abortAsync().whenComplete((nothing, failure) -> close(writer));
    }
  }

  private void close(Writer writer) {
    writers.remove(writer);
    writer.close();
  }

  /** Tells the driver of a commit, and does the merge that it hands out in return, if any. */
  public void mergeAfter(Location committed, long plannedBytes, TaskContext context) {
    merger.afterCommit(of(context), committed, plannedBytes, context);
  }

  Plan plan(ReadRequest request, TaskContext context) {
    Client open = get();
    while (true) {
      Plan plan =
          mirrors
              .computeIfAbsent(
                  request.shuffleId, id -> new ShuffleMirror(open, request.shuffle, mergeEndpoint))
              .plan(request, context);
      if (plan != null) {
        return plan;
      }
    }
  }

  public void forget(int shuffleId) {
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
    mirrors.keySet().forEach(this::forget);
    if (client != null) {
      meters.close();
      source.refresh();
      client.close();
    }
  }
}
