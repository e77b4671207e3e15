package io.dovetail.trino.suites;

import static io.trino.testing.TestingSession.testSessionBuilder;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.inject.Key;
import io.trino.metadata.HandleResolver;
import io.trino.plugin.tpch.TpchPlugin;
import io.trino.server.PluginClassLoader;
import io.trino.server.PluginManager;
import io.trino.server.testing.TestingTrinoServer;
import io.trino.spi.Plugin;
import io.trino.testing.DistributedQueryRunner;
import java.io.IOException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;

/** In-process clusters whose every node loads the built plugin folder as a server would. */
final class Clusters {
  private static final Path PLUGIN =
      Path.of(System.getProperty("dovetail.top"), "dist/trino/dovetail");

  private Clusters() {}

  static DistributedQueryRunner.Builder<?> builder(Map<String, String> properties) {
    return DistributedQueryRunner.builder(
            testSessionBuilder().setCatalog("tpch").setSchema("tiny").build())
        .setExtraProperties(properties);
  }

  static DistributedQueryRunner start(Map<String, String> properties) throws Exception {
    return start(builder(properties), newRoot(), Map.of());
  }

  static DistributedQueryRunner start(
      DistributedQueryRunner.Builder<?> builder, Path root, Map<String, String> settings)
      throws Exception {
    Map<String, String> exchange = new HashMap<>(settings);
    exchange.put("exchange.dovetail.root", root.toString());
    DistributedQueryRunner runner = builder.build();
    for (TestingTrinoServer server : runner.getServers()) {
      installDovetail(server);
      server.loadExchangeManager("dovetail", exchange);
    }
    runner.installPlugin(new TpchPlugin());
    // The connector's own bucketing would spare joins and aggregations their shuffle.
    runner.createCatalog(
        "tpch", "tpch", Map.of("tpch.partitioning-enabled", "false", "tpch.splits-per-node", "2"));
    return runner;
  }

  static Path newRoot() throws IOException {
    return Files.createTempDirectory(Path.of("target").toAbsolutePath(), "spool-");
  }

  private static void installDovetail(TestingTrinoServer server) throws IOException {
    List<URL> jars = new ArrayList<>();
    try (var files = Files.newDirectoryStream(PLUGIN)) {
      for (Path jar : files) {
        jars.add(jar.toUri().toURL());
      }
    }
    assertThat(jars).as("the jars in " + PLUGIN).isNotEmpty();
    PluginClassLoader loader = PluginManager.createClassLoader("dovetail", jars);
    server.getInstance(Key.get(HandleResolver.class)).registerClassLoader(loader);
    ServiceLoader.load(Plugin.class, loader).forEach(server::installPlugin);
  }
}
