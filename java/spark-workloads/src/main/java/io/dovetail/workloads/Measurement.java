package io.dovetail.workloads;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;

/** One run of a job: its time, its shuffles' size and rows, and what it computed. */
record Measurement(double seconds, long storedBytes, long rowsRead, String result) {
  static Measurement fromLine(String line) {
    String[] fields = line.split(" ", -1);
    return new Measurement(
        Double.parseDouble(fields[0]),
        Long.parseLong(fields[1]),
        Long.parseLong(fields[2]),
        URLDecoder.decode(fields[3], StandardCharsets.UTF_8));
  }

  String toLine() {
    String encodedResult = URLEncoder.encode(result, StandardCharsets.UTF_8);
    return seconds + " " + storedBytes + " " + rowsRead + " " + encodedResult;
  }

  double storedMegabytes() {
    return storedBytes / 1e6;
  }
}
