package io.dovetail.workloads;

import io.dovetail.testing.S3Server;
import io.dovetail.testing.TestStore;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Where one contender keeps its shuffles. */
final class Storage implements AutoCloseable {
  private final Contender contender;
  private final Path scratch = Files.createTempDirectory("shuffle").toAbsolutePath();

  /** Null unless the contender uses it. */
  private final S3Server cloud;

  private final Root root;

  Storage(Contender contender) throws IOException {
    this.contender = contender;
    cloud = contender.usesCloud() ? S3Server.cloud() : null;
    Map<String, String> settings = new HashMap<>();
    if (cloud != null) {
      cloud
          .settings("s3://shuffle/jobs")
          .forEach((name, value) -> settings.put("spark.shuffle.dovetail." + name, value));
    } else {
      String name = contender == Contender.LOCAL ? Engine.ROOT_SETTING : "spark.local.dir";
      settings.put(name, scratch.toString());
    }
    root = contender == Contender.MINIO ? Root.minio() : new Root(settings, scratch);
  }

  Map<String, String> settings() {
    return root.settings();
  }

  long bytes() {
    if (cloud != null) {
      return cloud.size();
    }
    // Spark's local folder holds more than its shuffles.
    return Folders.contents(root.folder()).stream()
        .filter(
            file -> contender.engine() == Engine.DOVETAIL || file.getName().startsWith("shuffle_"))
        .mapToLong(file -> file.isFile() ? file.length() : 0)
        .sum();
  }

  /** The process that serves it, if any. */
  List<ProcessHandle> servers() {
    if (contender == Contender.MINIO) {
      return ProcessHandle.of(Long.parseLong(TestStore.S3.variable("PID"))).stream().toList();
    }
    return ProcessHandle.current()
        .children()
        .filter(child -> child.info().command().orElse("").endsWith("/cloud-store"))
        .toList();
  }

  /** What the cloud store has counted so far. */
  Map<String, Long> counts() {
    Map<String, Long> counts = new TreeMap<>();
    if (cloud != null) {
      List.of("requests", "bytes-in", "bytes-out").forEach(it -> counts.put(it, cloud.count(it)));
    }
    return counts;
  }

  @Override
  public void close() throws IOException {
    if (cloud != null) {
      cloud.close();
    }
    Folders.delete(scratch);
  }
}
