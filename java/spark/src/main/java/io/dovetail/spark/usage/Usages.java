package io.dovetail.spark.usage;

import io.dovetail.spark.StageUsage;

/** Sums of {@link StageUsage}, which as a public event has only its fields. */
final class Usages {
  private Usages() {}

  static StageUsage empty(int stageId, int attempt) {
    StageUsage usage = new StageUsage();
    usage.stageId = stageId;
    usage.attempt = attempt;
    return usage;
  }

  /** Tells attempts apart, and orders them. */
  static long key(int stageId, int attempt) {
    return (long) stageId << 32 | attempt;
  }

  static long amount(StageUsage usage, String counter) {
    return usage.counters.getOrDefault(counter, 0L);
  }

  /** Changes the sum, and returns it. */
  static StageUsage add(StageUsage sum, StageUsage more) {
    more.counters.forEach((name, amount) -> sum.counters.merge(name, amount, Long::sum));
    return sum;
  }
}
