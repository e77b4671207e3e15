package io.dovetail.spark;

import io.dovetail.Shuffle;

/** What a task tells the driver about an output that it cannot read. */
final class DamageReport {
  final Shuffle shuffle;
  final int mapIndex;
  final long mapId;
  final int stageId;
  final int stageAttempt;

  DamageReport(Shuffle shuffle, int mapIndex, long mapId, int stageId, int stageAttempt) {
    this.shuffle = shuffle;
    this.mapIndex = mapIndex;
    this.mapId = mapId;
    this.stageId = stageId;
    this.stageAttempt = stageAttempt;
  }

  /** Only the JDK's types, since Spark's network threads may not see this jar. */
  Object[] toMessage() {
    return new Object[] {shuffle.toBytes(), mapIndex, mapId, stageId, stageAttempt};
  }

  static DamageReport fromMessage(Object[] message) {
    return new DamageReport(
        Shuffle.fromBytes((byte[]) message[0]),
        (Integer) message[1],
        (Long) message[2],
        (Integer) message[3],
        (Integer) message[4]);
  }
}
