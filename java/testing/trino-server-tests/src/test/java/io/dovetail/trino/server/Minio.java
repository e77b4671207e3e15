package io.dovetail.trino.server;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** The server that scripts/with-minio started, and each exchange's settings for it. */
final class Minio {
  static final int PORT = URI.create(env("ENDPOINT")).getPort();
  static final String SECRET_KEY = env("SECRET_KEY");
  static final String BUCKET = env("BUCKET");
  static final File FOLDER = new File(env("DATA_DIR"), BUCKET);

  private Minio() {}

  static Map<String, String> dovetail(int port) {
    return new HashMap<>(
        Map.of(
            "exchange-manager.name",
            "dovetail",
            "exchange.dovetail.root",
            "s3://" + env("BUCKET") + "/dovetail",
            "exchange.dovetail.s3.endpoint",
            "http://127.0.0.1:" + port,
            "exchange.dovetail.s3.region",
            "us-east-1",
            "exchange.dovetail.s3.access-key",
            env("ACCESS_KEY"),
            "exchange.dovetail.s3.secret-key",
            SECRET_KEY));
  }

  static Map<String, String> builtIn(int port) {
    return Map.of(
        "exchange-manager.name",
        "filesystem",
        "exchange.base-directories",
        "s3://" + env("BUCKET") + "/built-in",
        "exchange.s3.endpoint",
        "http://127.0.0.1:" + port,
        "exchange.s3.region",
        "us-east-1",
        "exchange.s3.path-style-access",
        "true",
        "exchange.s3.aws-access-key",
        env("ACCESS_KEY"),
        "exchange.s3.aws-secret-key",
        SECRET_KEY);
  }

  /** The bucket's objects, as MinIO keeps them on disk. */
  static List<File> objects() {
    return files(FOLDER).filter(file -> file.getName().equals("xl.meta")).toList();
  }

  /** The bytes of all objects, a character for each, among MinIO's own. */
  static String contents() {
    StringBuilder all = new StringBuilder();
    for (File file : files(FOLDER).toList()) {
      try {
        all.append(Files.readString(file.toPath(), StandardCharsets.ISO_8859_1));
      } catch (NoSuchFileException deleted) {
        // Its exchange has ended meanwhile.
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return all.toString();
  }

  static void awaitEmpty() throws Exception {
    Await.until("the bucket is empty", () -> objects().isEmpty());
  }

  private static Stream<File> files(File file) {
    File[] children = file.listFiles();
    return children == null
        ? Stream.of(file).filter(File::isFile)
        : Arrays.stream(children).flatMap(Minio::files);
  }

  private static String env(String name) {
    return Objects.requireNonNull(
        System.getenv("DOVETAIL_TEST_S3_" + name), "run this under scripts/with-minio");
  }
}
