package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.stream.Stream;

/** The S3 test server, which misbehaves on request. */
final class S3Server implements AutoCloseable {
  private static final HttpClient HTTP =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  private final Process process;
  private final String endpoint;

  S3Server() {
    String program = System.getProperty("dovetail.top") + "/target/debug/examples/s3-test-server";
    process =
        TestSpark.io(
            new ProcessBuilder(program).redirectError(ProcessBuilder.Redirect.INHERIT)::start);
    endpoint = TestSpark.io(process.inputReader()::readLine);
  }

  /** For {@link TestSpark}. Later settings override earlier ones. */
  String[] settings(String... more) {
    Stream<String> settings =
        Stream.of(
            "spark.sql.adaptive.enabled=false",
            ".root=s3a://shuffle/jobs",
            // A lease would take faults that are meant for tasks.
            ".lease.timeout=off",
            ".s3.endpoint=" + endpoint,
            ".s3.access-key=dovetail-test",
            ".s3.secret-key=dovetail-test-secret");
    return Stream.concat(settings, Stream.of(more)).toArray(String[]::new);
  }

  List<String> control(String command, String body) {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(endpoint + "/_control/" + command))
            .POST(HttpRequest.BodyPublishers.ofString(body))
            .build();
    HttpResponse<String> response =
        TestSpark.io(() -> HTTP.send(request, HttpResponse.BodyHandlers.ofString()));
    assertEquals(200, response.statusCode(), response.body());
    return response.body().lines().toList();
  }

  long count(String name) {
    return control("counts", "").stream()
        .filter(line -> line.startsWith(name + " "))
        .mapToLong(line -> Long.parseLong(line.split(" ")[1]))
        .findAny()
        .orElseThrow();
  }

  @Override
  public void close() {
    process.destroy();
    process.onExit().join();
  }
}
