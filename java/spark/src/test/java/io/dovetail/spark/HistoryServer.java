package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Spark's history server, as a process on loopback. */
final class HistoryServer implements AutoCloseable {
  private final Process process;
  private final Path log;
  private final String address;

  /** It keeps what it has read under {@code store}, for a later server too. */
  HistoryServer(Path events, Path store, boolean hasDovetail) throws Exception {
    int port;
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = free.getLocalPort();
    }
    address = "http://127.0.0.1:" + port;
    log = Files.createDirectories(store).resolve("server.log");
    String jar = ":" + TestSpark.origin(DovetailShuffleManager.class);
    List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java"));
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    command.addAll(
        List.of(
            "-Dspark.history.fs.logDirectory=" + events,
            "-Dspark.history.store.path=" + store,
            "-Dspark.history.ui.port=" + port,
            "-cp",
            System.getenv("SPARK_HOME") + "/jars/*" + (hasDovetail ? jar : ""),
            "org.apache.spark.deploy.history.HistoryServer"));
    process =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile()).start();
  }

  /** The address of an application's UI, once the server has it. */
  String ui(String application) {
    Await.until(
        "the history server lists " + application,
        () -> {
          assertTrue(process.isAlive(), () -> TestSpark.io(() -> Files.readString(log)));
          try {
            return Tab.get(address + "/api/v1/applications").body().contains(application);
          } catch (UncheckedIOException notListeningYet) {
            return false;
          }
        });
    return address + "/history/" + application;
  }

  @Override
  public void close() {
    process.destroy();
    process.onExit().join();
  }
}
