package io.dovetail.workloads;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/** What a process used during a run: user and system time, and its most resident memory. */
record Usage(double cpuSeconds, long peakBytes) {
  static final Usage NONE = new Usage(0, 0);

  /** Measures a Linux process from now on. */
  static final class Meter {
    private static final String RESET_PEAK = "5";

    private final ProcessHandle process;
    private final Duration cpuAtStart;

    Meter(long pid) throws IOException {
      process = ProcessHandle.of(pid).orElseThrow(() -> new IOException(pid + " has ended"));
      Files.writeString(file("clear_refs"), RESET_PEAK);
      cpuAtStart = cpu();
    }

    Usage read() throws IOException {
      double cpuSeconds = cpu().minus(cpuAtStart).toMillis() / 1e3;
      for (String line : Files.readAllLines(file("status"))) {
        if (line.startsWith("VmHWM:")) {
          return new Usage(cpuSeconds, 1024 * Long.parseLong(line.replaceAll("\\D", "")));
        }
      }
      throw new IOException(file("status") + " has no VmHWM");
    }

    private Duration cpu() {
      return process.info().totalCpuDuration().orElseThrow();
    }

    private Path file(String name) {
      return Path.of("/proc", Long.toString(process.pid()), name);
    }
  }
}
