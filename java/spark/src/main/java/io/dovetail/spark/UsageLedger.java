package io.dovetail.spark;

import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.function.LongPredicate;
import org.apache.spark.SparkConf;

/** Adds up usage by stage. Past its limit, the oldest stages share one row. */
final class UsageLedger {
  /** The stage id of that row. */
  static final int EARLIER = -1;

  private final TreeMap<Long, StageUsage> stages = new TreeMap<>();
  private final StageUsage earlier = new StageUsage(EARLIER, 0);
  private final int limit;

  UsageLedger(int limit) {
    this.limit = limit;
  }

  static UsageLedger forUi(SparkConf conf) {
    return new UsageLedger(conf.getInt("spark.ui.retainedStages", 1000));
  }

  synchronized void add(StageUsage usage) {
    stages
        .computeIfAbsent(
            StageUsage.key(usage.stageId, usage.attempt),
            key -> new StageUsage(usage.stageId, usage.attempt))
        .add(usage);
    if (stages.size() > limit) {
      earlier.add(stages.pollFirstEntry().getValue());
    }
  }

  /** A copy, newest first. */
  synchronized List<StageUsage> rows() {
    List<StageUsage> rows = new ArrayList<>(stages.descendingMap().values());
    if (!earlier.counters.isEmpty()) {
      rows.add(earlier);
    }
    rows.replaceAll(row -> new StageUsage(row.stageId, row.attempt).add(row));
    return rows;
  }

  /** Removes and returns the stages whose {@link StageUsage#key} is chosen. */
  synchronized List<StageUsage> take(LongPredicate chosen) {
    List<StageUsage> taken = new ArrayList<>();
    stages.entrySet().removeIf(stage -> chosen.test(stage.getKey()) && taken.add(stage.getValue()));
    return taken;
  }
}
