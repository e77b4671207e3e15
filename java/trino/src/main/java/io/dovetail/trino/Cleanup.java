package io.dovetail.trino;

import io.dovetail.DovetailException;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import java.time.Duration;
import java.util.List;
import java.util.logging.Level;
import java.util.logging.Logger;

/** Deletes a closed exchange's objects in the background, then releases its tracker. */
final class Cleanup {
  private static final Logger LOG = Logger.getLogger(Cleanup.class.getName());

  /** The pause before each further sweep. */
  private static final List<Duration> PAUSES =
      List.of(Duration.ofSeconds(3), Duration.ofMinutes(1), Duration.ofMinutes(15));

  private final Tracker tracker;
  private final Shuffle shuffle;
  private final String name;
  private final boolean stragglers;

  /**
   * One sweep is enough, unless it fails or there are stragglers: attempts that never reported
   * finishing. One of those may still be running, and commit after the sweep has passed.
   */
  Cleanup(Tracker tracker, Shuffle shuffle, String name, boolean stragglers) {
    this.tracker = tracker;
    this.shuffle = shuffle;
    this.name = name;
    this.stragglers = stragglers;
  }

  void start() {
    sweep(0);
  }

  private void sweep(int round) {
    // A sweep unregisters the shuffle. Knowing its size spares the next one most of its LISTs.
    tracker.registerShuffle(shuffle.id(), shuffle.maps(), shuffle.partitions());
    tracker.deleteShuffleAsync(shuffle.id()).whenComplete((unused, error) -> swept(round, error));
  }

  private void swept(int round, Throwable error) {
    boolean shutDown = Futures.unwrap(error) instanceof DovetailException.Cancelled;
    boolean again = (stragglers || error != null) && !shutDown && round < PAUSES.size();
    if (error != null) {
      String outlook = again ? "will try again" : "they are left to the reaper";
      LOG.log(Level.WARNING, "Could not delete the objects of " + name + "; " + outlook, error);
    }
    if (again) {
      Futures.after(PAUSES.get(round)).thenRun(() -> sweep(round + 1));
    } else {
      tracker.close();
    }
  }
}
