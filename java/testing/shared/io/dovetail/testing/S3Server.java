package io.dovetail.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URL;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Runs the project's S3 test server, whose one bucket is named shuffle. Its faults and commands are
 * described in tests/s3-server/src. It compiles as Java 8.
 */
public final class S3Server implements AutoCloseable {
  public static final String ACCESS_KEY = "dovetail-test";
  public static final String SECRET_KEY = "dovetail-test-secret";

  private final Process process;
  private final String endpoint;

  public S3Server() {
    this(program("debug/examples/s3-test-server"));
  }

  /** As slow as a cloud's store, and with little CPU of its own. */
  public static S3Server cloud() {
    ProcessBuilder program = program("release/cloud-store");
    // Memory that is used again costs no page faults.
    program.environment().put("MALLOC_ARENA_MAX", "1");
    program.environment().put("MALLOC_MMAP_MAX_", "0");
    program.environment().put("MALLOC_TRIM_THRESHOLD_", Long.toString(8L << 30));
    return new S3Server(program);
  }

  private static ProcessBuilder program(String path) {
    return new ProcessBuilder(System.getProperty("dovetail.top") + "/target/" + path);
  }

  private S3Server(ProcessBuilder program) {
    try {
      process = program.redirectError(ProcessBuilder.Redirect.INHERIT).start();
      endpoint = reader(process.getInputStream()).readLine();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Dovetail's settings for a root here, in a map that the caller may change. */
  public Map<String, String> settings(String root) {
    Map<String, String> settings = new HashMap<>();
    settings.put("root", root);
    settings.put("s3.endpoint", endpoint);
    settings.put("s3.access-key", ACCESS_KEY);
    settings.put("s3.secret-key", SECRET_KEY);
    return settings;
  }

  /** Adds rules, one to a line. Under "hold", a request takes effect but gets no answer. */
  public void fault(String rules) {
    control("fault", rules);
  }

  /** Removes the faults, and lets held requests go. */
  public void clear() {
    control("clear", "");
  }

  /** Removes the faults, and keeps the held requests. */
  public void heal() {
    control("heal", "");
  }

  /** The bytes of all its objects. */
  public long size() {
    return Long.parseLong(control("size", "").get(0));
  }

  public void delete(String key) {
    control("delete/" + key, "");
  }

  public long count(String name) {
    return control("counts", "").stream()
        .filter(line -> line.startsWith(name + " "))
        .mapToLong(line -> Long.parseLong(line.substring(name.length() + 1)))
        .findAny()
        .orElseThrow(() -> new IllegalArgumentException("the server does not count " + name));
  }

  public List<String> keys() {
    return control("keys", "");
  }

  public List<String> uploads() {
    return control("uploads", "");
  }

  public void awaitHeld() {
    Await.until("a request is held", () -> count("held") > 0);
  }

  public void awaitEmpty() {
    Await.until("no object or upload is left", () -> keys().isEmpty() && uploads().isEmpty());
  }

  private List<String> control(String command, String body) {
    try {
      URL url = URI.create(endpoint + "/_control/" + command).toURL();
      HttpURLConnection call = (HttpURLConnection) url.openConnection(java.net.Proxy.NO_PROXY);
      if (!body.isEmpty()) {
        call.setDoOutput(true);
        call.getOutputStream().write(body.getBytes(UTF_8));
      }
      try (BufferedReader reply = reader(call.getInputStream())) {
        return reply.lines().collect(Collectors.toList());
      }
    } catch (IOException e) {
      throw new UncheckedIOException(command + " " + body, e);
    }
  }

  private static BufferedReader reader(InputStream bytes) {
    return new BufferedReader(new InputStreamReader(bytes, UTF_8));
  }

  @Override
  public void close() {
    process.destroyForcibly();
    Await.until("the S3 test server has ended", () -> !process.isAlive());
  }
}
