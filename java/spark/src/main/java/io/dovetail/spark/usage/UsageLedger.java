package io.dovetail.spark.usage;

import io.dovetail.spark.StageUsage;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.function.LongPredicate;
import org.apache.spark.SparkConf;

/** Adds up usage by stage. Past its limit, the oldest stages share one row. */
public final class UsageLedger {
  /** The stage id of that row. */
  static final int EARLIER = -1;

  private final TreeMap<Long, StageUsage> stages = new TreeMap<>();
  private final StageUsage earlier = Usages.empty(EARLIER, 0);
  private final int limit;

  UsageLedger(int limit) {
    this.limit = limit;
  }

  public static UsageLedger forUi(SparkConf conf) {
    return new UsageLedger(conf.getInt("spark.ui.retainedStages", 1000));
  }

  public synchronized void add(StageUsage usage) {
    Usages.add(
        stages.computeIfAbsent(
            Usages.key(usage.stageId, usage.attempt),
            key -> Usages.empty(usage.stageId, usage.attempt)),
        usage);
    if (stages.size() > limit) {
      Usages.add(earlier, stages.pollFirstEntry().getValue());
    }
  }

  /** A copy, newest first. */
  public synchronized List<StageUsage> rows() {
    List<StageUsage> rows = new ArrayList<>(stages.descendingMap().values());
    if (!earlier.counters.isEmpty()) {
      rows.add(earlier);
    }
    rows.replaceAll(row -> Usages.add(Usages.empty(row.stageId, row.attempt), row));
    return rows;
  }

  /** Removes and returns the stages whose {@link Usages#key} is chosen. */
  synchronized List<StageUsage> take(LongPredicate chosen) {
    List<StageUsage> taken = new ArrayList<>();
    stages.entrySet().removeIf(stage -> chosen.test(stage.getKey()) && taken.add(stage.getValue()));
    return taken;
  }
}
