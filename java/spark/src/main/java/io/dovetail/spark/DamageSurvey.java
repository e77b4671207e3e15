package io.dovetail.spark;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.IntPredicate;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.ShuffleStatus;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext$;
import org.apache.spark.SparkEnv;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.ShuffleMapStage;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.storage.BlockManagerId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;
import scala.collection.Iterator;

/**
 * Finds out how far damage goes, when a task reports some. Spark would repair about one map for
 * each attempt of the reading stage, and give up after four. One thread calls this.
 */
final class DamageSurvey {
  private static final Logger LOG = LoggerFactory.getLogger(DamageSurvey.class);

  /** Well inside the two minutes for which, by default, the reporting task waits. */
  private static final long SURVEY_SECONDS = 60;

  private final MapOutputTrackerMaster outputs =
      (MapOutputTrackerMaster) SparkEnv.get().mapOutputTracker();
  private final Client client;
  private final Map<Integer, Shuffle> shuffles;

  /**
   * Of the shuffles that no fetch failure names, only these may lose outputs: it is the failure
   * that makes Spark rerun a whole barrier stage, or roll back after an indeterminate one.
   */
  private final IntPredicate repeatable;

  /** With this many failed attempts behind it, a stage that fails again gets only one more. */
  private final int lastChance;

  /** For each shuffle, the stage and attempt for which it was last surveyed. */
  private final Map<Integer, String> surveyedFor = new HashMap<>();

  DamageSurvey(
      SparkConf conf, Client client, Map<Integer, Shuffle> shuffles, IntPredicate repeatable) {
    this.client = client;
    this.shuffles = shuffles;
    this.repeatable = repeatable;
    lastChance = conf.getInt("spark.stage.maxConsecutiveAttempts", 4) - 2;
  }

  void handle(DamageReport report) {
    if (!isRegistered(report)) {
      return;
    }
    String occasion = report.stageId + "." + report.stageAttempt;
    surveyedFor.keySet().removeIf(id -> !outputs.containsShuffle(id));
    if (!occasion.equals(surveyedFor.put(report.shuffle.id(), occasion))) {
      dropLostOutputs(report);
    }
    if (earlierFailures(report) >= lastChance && isRegistered(report)) {
      dropAllInputs(report);
    }
  }

  /** False if the reported attempt has been dropped or replaced since the task began. */
  private boolean isRegistered(DamageReport report) {
    MapStatus[] statuses = statuses(report.shuffle.id());
    return report.mapIndex < statuses.length
        && statuses[report.mapIndex] != null
        && statuses[report.mapIndex].location().executorId().equals(report.executorId);
  }

  private void dropLostOutputs(DamageReport report) {
    Map<Integer, Map<Integer, BlockManagerId>> lost = new TreeMap<>();
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(SURVEY_SECONDS);
    Map<Integer, BlockManagerId> lostHere = findLost(report.shuffle, deadline);
    lost.put(report.shuffle.id(), lostHere);
    if (lostHere.size() > 1 || report.stageAttempt > 0) {
      // More than one accident, so the application's other shuffles have probably suffered too.
      for (Shuffle other : shuffles.values()) {
        if (repeatable.test(other.id()) && System.nanoTime() - deadline < 0) {
          lost.computeIfAbsent(other.id(), absent -> findLost(other, deadline));
        }
      }
    }
    // All at the end: the first missing output can already make Spark plan the rerun.
    lost.forEach(this::drop);
  }

  /** The addresses, by map, of the objects that are gone or cut, or have a damaged footer. */
  private Map<Integer, BlockManagerId> findLost(Shuffle shuffle, long deadline) {
    MapStatus[] statuses = statuses(shuffle.id());
    Map<Integer, BlockManagerId> lost = new TreeMap<>();
    try (Tracker mirror = Tracker.mirror(client, shuffle)) {
      for (MapStatus status : statuses) {
        if (status != null) {
          mirror.replace(OutputAddress.location(status.location()));
        }
      }
      CompletableFuture<int[]> check = mirror.verifyAsync(shuffle.id());
      try {
        for (int map : check.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)) {
          lost.put(map, statuses[map].location());
        }
      } finally {
        check.cancel(true);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (DovetailException | ExecutionException | TimeoutException e) {
      LOG.warn("Dovetail could not check the objects of shuffle {}", shuffle.id(), e);
    }
    return lost;
  }

  private void drop(int shuffleId, Map<Integer, BlockManagerId> lost) {
    if (!lost.isEmpty() && outputs.containsShuffle(shuffleId)) {
      LOG.warn(
          "Shuffle {} has {} lost or cut objects: their maps run again", shuffleId, lost.size());
      lost.forEach((map, address) -> outputs.unregisterMapOutput(shuffleId, map, address));
    }
  }

  /** Damage inside an object shows only when that part is read, so no other can be trusted. */
  private void dropAllInputs(DamageReport report) {
    Set<Integer> inputs = new TreeSet<>(inputsOf(report.stageId));
    inputs.removeIf(id -> !repeatable.test(id));
    inputs.add(report.shuffle.id());
    LOG.warn(
        "Stage {} met a corrupt object with one attempt left: all maps of shuffles {} run again",
        report.stageId,
        inputs);
    inputs.stream()
        .filter(outputs::containsShuffle)
        .forEach(outputs::unregisterAllMapAndMergeOutput);
  }

  private static Set<Integer> inputsOf(int stageId) {
    Set<Integer> inputs = new TreeSet<>();
    try {
      for (Iterator<Stage> parents = stage(stageId).parents().iterator(); parents.hasNext(); ) {
        inputs.add(((ShuffleMapStage) parents.next()).shuffleDep().shuffleId());
      }
      return inputs;
    } catch (RuntimeException e) {
      LOG.debug("The inputs of stage {} are unknown", stageId, e);
      return Collections.emptySet();
    }
  }

  /** A stage also runs again to remake its own lost output, which Spark does not count. */
  private static int earlierFailures(DamageReport report) {
    try {
      int failures = 0;
      scala.collection.Set<Object> failed = stage(report.stageId).failedAttemptIds();
      for (int attempt = 0; attempt < report.stageAttempt; attempt++) {
        failures += failed.contains(attempt) ? 1 : 0;
      }
      return failures;
    } catch (RuntimeException e) {
      LOG.debug("The failures of stage {} are unknown", report.stageId, e);
      return report.stageAttempt;
    }
  }

  /** Can throw: the table belongs to the scheduler's thread, and the stage may have ended. */
  private static Stage stage(int id) {
    return SparkContext$.MODULE$.getActive().get().dagScheduler().stageIdToStage().get(id).get();
  }

  private MapStatus[] statuses(int shuffleId) {
    Option<ShuffleStatus> status = outputs.shuffleStatuses().get(shuffleId);
    return status.isDefined() ? status.get().withMapStatuses(MapStatus[]::clone) : new MapStatus[0];
  }
}
