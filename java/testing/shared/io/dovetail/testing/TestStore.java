package io.dovetail.testing;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The servers that scripts/with-* started, for the tests of Spark and of Trino. */
public enum TestStore {
  S3("minio") {
    @Override
    public String root() {
      return "s3a://" + variable("BUCKET") + "/engines";
    }

    @Override
    public Map<String, String> settings() {
      return Map.of(
          "s3.endpoint", variable("ENDPOINT"),
          "s3.access-key", variable("ACCESS_KEY"),
          "s3.secret-key", variable("SECRET_KEY"));
    }

    @Override
    public List<String> contents() {
      return Stream.of(variable("BUCKET"), ".minio.sys/multipart")
          .flatMap(folder -> minioEntries(Path.of(variable("DATA_DIR"), folder)).stream())
          .map(File::getParent)
          .toList();
    }
  },

  AZURE("azurite") {
    @Override
    public String root() {
      return "abfs://%s@%s.dfs.core.windows.net/engines"
          .formatted(variable("CONTAINER"), variable("ACCOUNT"));
    }

    @Override
    public Map<String, String> settings() {
      return Map.of(
          "azure.endpoint", variable("ENDPOINT"), "azure.account-key", variable("ACCOUNT_KEY"));
    }

    @Override
    public List<String> contents() {
      String url =
          "%s/%s?restype=container&comp=list&include=uncommittedblobs&%s"
              .formatted(variable("ENDPOINT"), variable("CONTAINER"), variable("SAS_TOKEN"));
      return Pattern.compile("<Blob><Name>([^<]*)")
          .matcher(send(HttpRequest.newBuilder(URI.create(url))))
          .results()
          .map(name -> name.group(1))
          .toList();
    }
  },

  HDFS("hdfs") {
    @Override
    public Map<String, String> settings() {
      return Map.of("hdfs.config", variable("CONF_DIR"));
    }
  },

  ALLUXIO("alluxio") {
    @Override
    public Map<String, String> settings() {
      return Map.of("alluxio.endpoint", variable("ENDPOINT"));
    }
  };

  private static final HttpClient HTTP =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  private final String server;

  TestStore(String server) {
    this.server = server;
  }

  public String root() {
    return variable("URL") + "/shuffle";
  }

  /** Dovetail's settings for the store, other than the root. */
  public abstract Map<String, String> settings();

  /** Its settings and its root, with a proxy's port in place of its own. */
  public Map<String, String> settingsThrough(Proxy proxy) {
    Map<String, String> settings = new HashMap<>(settings());
    settings.replaceAll((name, value) -> value.replace(":" + port(), ":" + proxy.port()));
    settings.put("root", root());
    return settings;
  }

  int port() {
    return URI.create(variable("ENDPOINT")).getPort();
  }

  /** Its objects, unfinished uploads and empty folders, as seen without Dovetail. */
  public List<String> contents() {
    return send(HttpRequest.newBuilder(URI.create(variable("CONTROL") + "/leaves"))
            .POST(HttpRequest.BodyPublishers.ofString("/shuffle")))
        .lines()
        .toList();
  }

  /** One of those that the store's script exports. */
  public String variable(String name) {
    return Objects.requireNonNull(
        System.getenv("DOVETAIL_TEST_" + this + "_" + name),
        "run this under scripts/with-" + server);
  }

  /** Where MinIO keeps its bucket. Each object is a folder there. */
  public static Path minioBucket() {
    return Path.of(S3.variable("DATA_DIR"), S3.variable("BUCKET"));
  }

  /** The file that describes each object in that bucket. */
  public static List<File> minioObjects() {
    return minioEntries(minioBucket());
  }

  public static void awaitNoMinioObject() {
    Await.until("the bucket is empty", () -> minioObjects().isEmpty());
  }

  /** MinIO describes each object, and each open upload, in a file of one name. */
  private static List<File> minioEntries(Path folder) {
    return FileTree.files(folder).stream()
        .filter(file -> file.getName().equals("xl.meta"))
        .toList();
  }

  private static String send(HttpRequest.Builder request) {
    try {
      HttpResponse<String> reply = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
      if (reply.statusCode() != 200) {
        throw new IOException(reply.statusCode() + " " + reply.body());
      }
      return reply.body();
    } catch (IOException | InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }
}
