package io.dovetail.spark.damage;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import io.dovetail.spark.compat.MapOutputTable;
import io.dovetail.spark.compat.OutputAddress;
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
import org.apache.spark.SparkConf;
import org.apache.spark.storage.BlockManagerId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds out how far damage goes, when a task reports some. Spark would repair about one map for
 * each attempt of the reading stage, and give up after four. One thread calls this.
 */
public final class DamageSurvey {
  private static final Logger LOG = LoggerFactory.getLogger(DamageSurvey.class);

  /** Well inside the two minutes for which, by default, the reporting task waits. */
  private static final long SURVEY_SECONDS = 60;

  private final MapOutputTable outputs = new MapOutputTable();
  private final Client client;
  private final StageHistory stages;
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

  public DamageSurvey(
      SparkConf conf,
      Client client,
      Map<Integer, Shuffle> shuffles,
      IntPredicate repeatable,
      StageHistory stages) {
    this.stages = stages;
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
    surveyedFor.keySet().removeIf(id -> !outputs.contains(id));
    if (!occasion.equals(surveyedFor.put(report.shuffle.id(), occasion))) {
      dropLostOutputs(report);
    }
    if (stages.failuresBefore(report.stageId, report.stageAttempt) >= lastChance
        && isRegistered(report)) {
      dropAllInputs(report);
    }
  }

  /** False if the reported attempt has been dropped or replaced since the task began. */
  private boolean isRegistered(DamageReport report) {
    BlockManagerId[] addresses = outputs.addresses(report.shuffle.id());
    return report.mapIndex < addresses.length
        && addresses[report.mapIndex] != null
        && addresses[report.mapIndex].executorId().equals(report.executorId);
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
    BlockManagerId[] addresses = outputs.addresses(shuffle.id());
    Map<Integer, BlockManagerId> lost = new TreeMap<>();
    try (Tracker mirror = Tracker.mirror(client, shuffle)) {
      for (BlockManagerId address : addresses) {
        if (address != null) {
          mirror.replace(OutputAddress.location(address));
        }
      }
      CompletableFuture<int[]> check = mirror.verifyAsync(shuffle.id());
      try {
        for (int map : check.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)) {
          lost.put(map, addresses[map]);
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
    if (!lost.isEmpty() && outputs.contains(shuffleId)) {
      LOG.warn(
          "Shuffle {} has {} lost or cut objects: their maps run again", shuffleId, lost.size());
      lost.forEach((map, address) -> outputs.drop(shuffleId, map, address));
    }
  }

  /** Damage inside an object shows only when that part is read, so no other can be trusted. */
  private void dropAllInputs(DamageReport report) {
    Set<Integer> inputs = new TreeSet<>(stages.inputsOf(report.stageId));
    inputs.removeIf(id -> !repeatable.test(id));
    inputs.add(report.shuffle.id());
    LOG.warn(
        "Stage {} met a corrupt object with one attempt left: all maps of shuffles {} run again",
        report.stageId,
        inputs);
    inputs.stream().filter(outputs::contains).forEach(outputs::dropAllMaps);
  }
}
