package io.dovetail.workloads;

import java.util.Map;

/**
 * One run of a job or a query.
 *
 * @param server what the store's server used, or nothing
 * @param rowsRead by all its shuffles
 * @param counters the tasks' time in the shuffle; the cloud store's requests and bytes, clean-up
 *     included; and Dovetail's memory in local mode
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
