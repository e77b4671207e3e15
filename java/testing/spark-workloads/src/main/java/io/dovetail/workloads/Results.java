package io.dovetail.workloads;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.dovetail.testing.Accelerator;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.util.Map;

/** Appends a line of JSON for each checked measurement, which benches/spark/report.py reads. */
final class Results {
  private final Path file;
  private final String started = Instant.now().toString();

  Results(Path file) throws IOException {
    this.file = file;
    Files.createDirectories(file.getParent());
  }

  /** An extra round is one that only some queries get. */
  void append(Request request, boolean extra, Map<Contender, Measurement> round)
      throws IOException {
    StringBuilder lines = new StringBuilder();
    round.forEach(
        (contender, measurement) -> {
          ObjectNode line = Worker.JSON.createObjectNode();
          line.put("started", started)
              .put("version", Engine.sparkVersion())
              .put("accelerator", Accelerator.chosen().label)
              .put("job", request.work())
              .put("query", request.query())
              .put("size", request.size())
              .put("contender", contender.label())
              .put("extra", extra);
          line.setAll(Worker.JSON.<ObjectNode>valueToTree(measurement));
          line.remove("answer");
          lines.append(line).append('\n');
        });
    Files.writeString(file, lines, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
  }
}
