package io.dovetail.trino;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The project's S3 test server. Its faults are described in tests/suite/support/s3. */
final class S3Server implements AutoCloseable {
  static final String ACCESS_KEY = "dovetail-test";
  static final String SECRET_KEY = "dovetail-test-secret";

  private final Process process;
  private final String endpoint;

  S3Server() throws IOException {
    String program = System.getProperty("dovetail.top") + "/target/debug/examples/s3-test-server";
    process = new ProcessBuilder(program).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    endpoint = process.inputReader().readLine();
  }

  Engine engine(Map<String, String> more) {
    Map<String, String> settings = new HashMap<>();
    settings.put("root", "s3://shuffle/trino");
    settings.put("s3.endpoint", endpoint);
    settings.put("s3.region", "us-east-1");
    settings.put("s3.access-key", ACCESS_KEY);
    settings.put("s3.secret-key", SECRET_KEY);
    // The check's requests would blur the counts.
    settings.put("check-on-start", "false");
    settings.putAll(more);
    return new Engine(settings);
  }

  void fault(String rule) {
    control("fault", rule);
  }

  /** Removes the faults, and lets held requests go. */
  void clear() {
    control("clear", "");
  }

  void awaitHeld() {
    Support.await("a request is held", () -> count("held") > 0);
  }

  long count(String name) {
    return control("counts", "").stream()
        .filter(line -> line.startsWith(name + " "))
        .mapToLong(line -> Long.parseLong(line.substring(name.length() + 1)))
        .sum();
  }

  List<String> keys() {
    return control("keys", "");
  }

  void awaitEmpty() {
    Support.await(
        "no object or upload is left", () -> keys().isEmpty() && control("uploads", "").isEmpty());
  }

  private List<String> control(String command, String body) {
    try {
      var call = (HttpURLConnection) new URL(endpoint + "/_control/" + command).openConnection();
      if (!body.isEmpty()) {
        call.setDoOutput(true);
        call.getOutputStream().write(body.getBytes(StandardCharsets.UTF_8));
      }
      assertEquals(200, call.getResponseCode(), command + " " + body);
      try (var reply = call.getInputStream()) {
        return new String(reply.readAllBytes(), StandardCharsets.UTF_8).lines().toList();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }
}
