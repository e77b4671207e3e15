package io.dovetail.workloads;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** What some processes used during a run: user and system time, and their most resident memory. */
record Usage(double cpuSeconds, long peakBytes) {
  static final Usage NONE = new Usage(0, 0);

  /** Measures Linux processes from now on. */
  static final class Meter {
    private static final String RESET_PEAK = "5";

    private final List<ProcessHandle> processes;
    private final long millisAtStart;

    Meter(List<ProcessHandle> processes) throws IOException {
      this.processes = processes;
      for (ProcessHandle process : processes) {
        Files.writeString(file(process, "clear_refs"), RESET_PEAK);
      }
      millisAtStart = cpuMillis();
    }

    Usage read() throws IOException {
      double cpuSeconds = (cpuMillis() - millisAtStart) / 1e3;
      long peakBytes = 0;
      for (ProcessHandle process : processes) {
        for (String line : Files.readAllLines(file(process, "status"))) {
          if (line.startsWith("VmHWM:")) {
            peakBytes += 1024 * Long.parseLong(line.replaceAll("\\D", ""));
          }
        }
      }
      return new Usage(cpuSeconds, peakBytes);
    }

    private long cpuMillis() {
      return processes.stream()
          .mapToLong(process -> process.info().totalCpuDuration().orElseThrow().toMillis())
          .sum();
    }

    private static Path file(ProcessHandle process, String name) {
      return Path.of("/proc", Long.toString(process.pid()), name);
    }
  }
}
