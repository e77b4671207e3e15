package io.dovetail.workloads;

import java.util.Map;

/**
 * One run of a job or a query.
 *
 * @param server what MinIO used, or nothing
 * @param rowsRead by all its shuffles
 * @param counters Dovetail's requests, clean-up included, and its memory; empty for other shuffles
 */
record Measurement(
    double seconds,
    Usage spark,
    Usage server,
    long storedBytes,
    long rowsRead,
    Map<String, Long> counters,
    Answer answer) {

  double storedMegabytes() {
    return storedBytes / 1e6;
  }

  double cpuSeconds() {
    return spark.cpuSeconds() + server.cpuSeconds();
  }
}
