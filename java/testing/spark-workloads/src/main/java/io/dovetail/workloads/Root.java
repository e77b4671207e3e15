package io.dovetail.workloads;

import io.dovetail.testing.TestStore;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** The settings for a Dovetail root, and the folder in which its objects can be seen. */
record Root(Map<String, String> settings, Path folder) {
  private static final String ENDPOINT_SETTING = "spark.shuffle.dovetail.s3.endpoint";

  static Root named(String store) throws IOException {
    return switch (store) {
      case "local" -> local();
      case "minio" -> minio();
      default -> throw new IllegalArgumentException("the store is local or minio, not " + store);
    };
  }

  private static Root local() throws IOException {
    Path folder = Files.createTempDirectory("dovetail-root").toAbsolutePath();
    folder.toFile().deleteOnExit();
    return new Root(Map.of(Engine.ROOT_SETTING, folder.toString()), folder);
  }

  static Root minio() {
    String bucket = TestStore.S3.variable("BUCKET");
    return new Root(
        Map.ofEntries(
            Map.entry(Engine.ROOT_SETTING, "s3://" + bucket + "/queries"),
            Map.entry(ENDPOINT_SETTING, TestStore.S3.variable("ENDPOINT")),
            Map.entry("spark.shuffle.dovetail.s3.access-key", TestStore.S3.variable("ACCESS_KEY")),
            Map.entry("spark.shuffle.dovetail.s3.secret-key", TestStore.S3.variable("SECRET_KEY"))),
        TestStore.minioBucket());
  }
}
