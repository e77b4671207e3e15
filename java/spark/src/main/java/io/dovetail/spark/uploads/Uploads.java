package io.dovetail.spark.uploads;

import io.dovetail.Location;
import io.dovetail.Writer;
import io.dovetail.spark.compat.Daemons;
import io.dovetail.spark.compat.SparkProcess;
import io.dovetail.spark.compat.Tasks;
import io.dovetail.spark.compat.Unchecked;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import org.apache.spark.TaskContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An executor's uploads that have outlasted their commits, and what it tells the driver of them.
 */
public final class Uploads {
  private static final Logger LOG = LoggerFactory.getLogger(Uploads.class);
  private static final int HEARTBEAT_MILLIS = 500;

  /** With the wait for what is then cancelled, it fits the 30 seconds of Spark's shutdown hook. */
  private static final int FINISH_SECONDS = 15;

  private static final int CANCEL_SECONDS = 5;

  private static final class Upload {
    final int shuffleId;
    final Writer writer;

    /** Completes, always normally, when the driver has been told how it ended. */
    final CompletableFuture<Void> reported = new CompletableFuture<>();

    Upload(int shuffleId, Writer writer) {
      this.shuffleId = shuffleId;
      this.writer = writer;
    }
  }

  private final UploadEndpoint driver = new UploadEndpoint();
  private final boolean isDriver = SparkProcess.isDriver();
  private final Set<Upload> running = ConcurrentHashMap.newKeySet();
  private final AtomicBoolean isBeating = new AtomicBoolean();
  private final ScheduledExecutorService timer =
      Executors.newSingleThreadScheduledExecutor(Daemons.named("dovetail-uploads"));

  /**
   * Takes over a writer that has committed, and returns when its task may end.
   *
   * @param afterUpload runs when the upload has ended, before the driver hears of that
   */
  public void endTask(Writer writer, Location location, TaskContext task, Runnable afterUpload) {
    try {
      if (writer.isUploading()) {
        endWithUpload(writer, location, task, afterUpload);
      } else {
        writer.close();
        if (!driver.arrive(location, false, task)) {
          driver.awaitOtherUploads(location.shuffle(), task);
        }
      }
    } catch (InterruptedException e) {
      throw Unchecked.rethrow(e);
    } catch (ExecutionException e) {
      throw Unchecked.rethrow(e.getCause());
    }
  }

  private void endWithUpload(
      Writer writer, Location location, TaskContext task, Runnable afterUpload)
      throws InterruptedException, ExecutionException {
    Upload upload = new Upload(location.shuffle(), writer);
    CompletableFuture<Void> durable = writer.uploadAsync();
    running.add(upload);
    try {
      if (!isBeating.getAndSet(true)) {
        timer.scheduleWithFixedDelay(
            this::beat, HEARTBEAT_MILLIS, HEARTBEAT_MILLIS, TimeUnit.MILLISECONDS);
      }
      if (!driver.arrive(location, true, task)) {
        Tasks.await(durable, task);
        driver.awaitOtherUploads(location.shuffle(), task);
      }
    } catch (Throwable taskFails) {
      writer.cancelUpload();
      throw taskFails;
    } finally {
      // Only now, so that the driver hears of the end after the arrival.
      durable.whenComplete((nothing, failure) -> report(upload, location, failure, afterUpload));
    }
  }

  private void report(Upload upload, Location location, Throwable failure, Runnable afterUpload) {
    try {
      if (failure != null) {
        LOG.warn("The upload of map {} was given up: {}", location.map(), failure.toString());
      }
      afterUpload.run();
      driver.uploadEnded(location.attempt(), failure == null);
    } catch (Exception e) {
      LOG.debug("Dovetail could not tell the driver of an upload", e);
    } finally {
      running.remove(upload);
      upload.writer.close();
      upload.reported.complete(null);
    }
  }

  private void beat() {
    try {
      if (!running.isEmpty()) {
        driver.stillUploading();
      }
    } catch (Exception e) {
      LOG.debug("Dovetail could not tell the driver that it is uploading", e);
    }
  }

  /** Completes when those of the shuffle have ended. */
  public CompletableFuture<Void> cancel(int shuffleId) {
    return cancel(upload -> upload.shuffleId == shuffleId);
  }

  private CompletableFuture<Void> cancel(Predicate<Upload> isChosen) {
    running.stream().filter(isChosen).forEach(upload -> upload.writer.cancelUpload());
    return ended(isChosen);
  }

  private CompletableFuture<Void> ended(Predicate<Upload> isChosen) {
    return CompletableFuture.allOf(
        running.stream()
            .filter(isChosen)
            .map(upload -> upload.reported)
            .toArray(CompletableFuture<?>[]::new));
  }

  /** Finishes the uploads if the application goes on without this executor, and ends the rest. */
  public void stop() {
    if (!running.isEmpty() && !isDriver && isApplicationRunning()) {
      LOG.info("Dovetail finishes {} uploads before this executor leaves", running.size());
      await(ended(upload -> true), FINISH_SECONDS);
    }
    await(cancel(upload -> true), CANCEL_SECONDS);
    timer.shutdownNow();
  }

  private boolean isApplicationRunning() {
    try {
      return driver.isApplicationRunning();
    } catch (Exception driverIsGone) {
      return false;
    }
  }

  private static void await(CompletableFuture<Void> uploads, int seconds) {
    try {
      uploads.get(seconds, TimeUnit.SECONDS);
    } catch (ExecutionException | TimeoutException e) {
      LOG.warn("Dovetail's uploads did not end within {} seconds", seconds);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
