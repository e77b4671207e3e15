package io.dovetail;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The S3 test server, told when to hold back its answers. */
final class HeldStore implements AutoCloseable {
  private final Process server;
  private final String endpoint;

  HeldStore() throws IOException {
    String program = System.getProperty("dovetail.top") + "/target/debug/examples/s3-test-server";
    server = new ProcessBuilder(program).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    endpoint = new BufferedReader(new InputStreamReader(server.getInputStream(), UTF_8)).readLine();
  }

  Map<String, String> settings(String... more) {
    Map<String, String> settings = Job.settings(more);
    settings.put("root", "s3://shuffle/root");
    settings.put("s3.endpoint", endpoint);
    settings.put("s3.access-key", "dovetail-test");
    settings.put("s3.secret-key", "dovetail-test-secret");
    return settings;
  }

  List<String> objects() {
    return control("keys", "");
  }

  /** Requests still take effect. */
  void hold() {
    control("fault", "hold");
  }

  void awaitHeldAnswer() throws Exception {
    Job.assertEventually(
        "a request arrives",
        () -> control("counts", "").stream().anyMatch(line -> line.matches("held [1-9].*")));
  }

  void release() {
    control("clear", "");
  }

  /** Releases what is held, and makes later requests wait before they take effect. */
  void delay(int millis) {
    release();
    control("fault", "delay=" + millis);
  }

  private List<String> control(String command, String body) {
    try {
      URI uri = URI.create(endpoint + "/_control/" + command);
      HttpURLConnection request = (HttpURLConnection) uri.toURL().openConnection(Proxy.NO_PROXY);
      if (!body.isEmpty()) {
        request.setDoOutput(true);
        request.getOutputStream().write(body.getBytes(UTF_8));
      }
      try (BufferedReader answer =
          new BufferedReader(new InputStreamReader(request.getInputStream(), UTF_8))) {
        return answer.lines().collect(Collectors.toList());
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() {
    server.destroy();
  }
}
