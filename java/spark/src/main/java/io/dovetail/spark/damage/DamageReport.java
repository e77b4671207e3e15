package io.dovetail.spark.damage;

import io.dovetail.Shuffle;

/** What a task tells the driver about an output that it cannot read. */
public final class DamageReport {
  public final Shuffle shuffle;
  public final int mapIndex;

  /** From the output's address, where it tells one attempt from another. */
  public final String executorId;

  public final int stageId;
  final int stageAttempt;

  public DamageReport(
      Shuffle shuffle, int mapIndex, String executorId, int stageId, int stageAttempt) {
    this.shuffle = shuffle;
    this.mapIndex = mapIndex;
    this.executorId = executorId;
    this.stageId = stageId;
    this.stageAttempt = stageAttempt;
  }

  /** Only the JDK's types, since Spark's network threads may not see this jar. */
  Object[] toMessage() {
    return new Object[] {shuffle.toBytes(), mapIndex, executorId, stageId, stageAttempt};
  }

  static DamageReport fromMessage(Object[] message) {
    return new DamageReport(
        Shuffle.fromBytes((byte[]) message[0]),
        (Integer) message[1],
        (String) message[2],
        (Integer) message[3],
        (Integer) message[4]);
  }
}
