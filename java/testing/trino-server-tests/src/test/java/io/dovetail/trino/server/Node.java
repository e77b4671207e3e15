package io.dovetail.trino.server;

import io.dovetail.testing.Await;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;

/** One Trino server process on loopback, with TPC-H, JMX and both exchange plugins. */
final class Node implements AutoCloseable {
  static final Path TOP = Path.of(System.getProperty("dovetail.top")).normalize();

  /** Holds the server's lib and plugin folders. */
  private static final Path HOME = Path.of(System.getProperty("trino.home"));

  private static final String JAVA_HOME =
      System.getProperty("trino.java.home", System.getProperty("java.home"));
  private static final HttpClient HTTP =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  final String id;
  final int port;
  private final Path folder;
  private final Process process;
  private final Thread killer;

  Node(
      Path folder,
      int port,
      List<String> jvmFlags,
      Map<String, String> config,
      Map<String, String> exchange)
      throws IOException {
    this.id = folder.getFileName().toString();
    this.port = port;
    this.folder = folder;
    installPlugin(HOME.resolve("plugin/tpch"));
    installPlugin(HOME.resolve("plugin/jmx"));
    installPlugin(HOME.resolve("plugin/exchange-filesystem"));
    if ("dovetail".equals(exchange.get("exchange-manager.name"))) {
      installPlugin(TOP.resolve("dist/trino/dovetail"));
    }

    Map<String, String> all = new HashMap<>(config);
    all.put("node.environment", "test");
    all.put("node.id", id);
    all.put("node.bind-ip", "127.0.0.1");
    all.put("node.internal-address", "127.0.0.1");
    all.put("http-server.http.port", Integer.toString(port));
    all.put("http-server.log.enabled", "false");
    write("etc/config.properties", all);
    write(
        "etc/catalog/tpch.properties",
        Map.of(
            "connector.name", "tpch",
            "tpch.column-naming", "STANDARD",
            // Sums of decimals do not depend on the order of rows.
            "tpch.double-type-mapping", "DECIMAL",
            // The connector's own bucketing would spare the largest joins their shuffle.
            "tpch.partitioning-enabled", "false",
            "tpch.splits-per-node", "4"));
    write("etc/catalog/jmx.properties", Map.of("connector.name", "jmx"));
    if (!exchange.isEmpty()) {
      write("etc/exchange-manager.properties", exchange);
    }

    List<String> command = new ArrayList<>();
    command.add(JAVA_HOME + "/bin/java");
    command.addAll(jvmFlags);
    command.addAll(
        List.of(
            "-Djdk.attach.allowAttachSelf=true",
            "-Dcom.sun.management.jmxremote.host=127.0.0.1",
            "-Dconfig=etc/config.properties",
            "-cp",
            HOME + "/lib/*",
            "io.trino.server.TrinoServer"));
    process =
        new ProcessBuilder(command)
            .directory(folder.toFile())
            .redirectErrorStream(true)
            .redirectOutput(folder.resolve("server.log").toFile())
            .start();
    killer = new Thread(process::destroyForcibly);
    Runtime.getRuntime().addShutdownHook(killer);
  }

  static int freePort() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    }
  }

  /** Waits until the server has started or ended, and says whether it started. */
  boolean awaitStart() throws Exception {
    Await.until(id + " starts", () -> !process.isAlive() || log().contains("SERVER STARTED"));
    return process.isAlive();
  }

  String log() throws IOException {
    return new String(Files.readAllBytes(folder.resolve("server.log")), StandardCharsets.UTF_8);
  }

  String get(String path) throws IOException, InterruptedException {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
            .header("X-Trino-User", "test")
            .timeout(Duration.ofMinutes(2))
            .build();
    return HTTP.send(request, HttpResponse.BodyHandlers.ofString()).body();
  }

  /** Ends the process with no warning, as a lost machine would. */
  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
    Runtime.getRuntime().removeShutdownHook(killer);
  }

  private void installPlugin(Path plugin) throws IOException {
    Path plugins = Files.createDirectories(folder.resolve("plugin"));
    Files.createSymbolicLink(plugins.resolve(plugin.getFileName()), plugin.toRealPath());
  }

  private void write(String name, Map<String, String> values) throws IOException {
    Path file = folder.resolve(name);
    Files.createDirectories(file.getParent());
    Properties properties = new Properties();
    properties.putAll(values);
    try (var out = Files.newOutputStream(file)) {
      properties.store(out, null);
    }
  }
}
