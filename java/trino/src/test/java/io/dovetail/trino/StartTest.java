package io.dovetail.trino;

import static io.dovetail.testing.FileTree.files;
import static io.dovetail.trino.Support.assertContains;
import static io.dovetail.trino.Support.assertFails;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.airlift.slice.Slice;
import io.airlift.slice.Slices;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What cannot work is refused when the server starts. */
class StartTest {
  @TempDir Path root;

  @ParameterizedTest
  @CsvSource({
    "exchange.dovetail.memory, plenty, exchange.dovetail.memory",
    "exchange.dovetail.memroy, 1GB, exchange.dovetail.memroy",
    "exchange.dovetail.root, '', exchange.dovetail.root",
    "exchange.dovetail.encryption.key, hunter2, exchange.dovetail.encryption.key",
    "exchange.dovetail.s3.secret-key, ${ENV:hunter2}, exchange.dovetail.s3.secret-key has a ${ENV:",
    "exchange.dovetail.check-on-start, maybe, exchange.dovetail.check-on-start",
    "exchange.s3.aws-secret-key, hunter2, exchange.dovetail.s3.secret-key",
    "exchange.sink-buffers-per-partition, 2, exchange.sink-buffers-per-partition",
  })
  void aBadSettingNamesItself(String name, String value, String named) {
    String message = assertFails("CONFIGURATION_INVALID", () -> start(Map.of(name, value)));
    assertContains(message, named);
    assertFalse(message.contains("hunter2"), message);
  }

  @Test
  void anUnusableRootIsFoundUnlessTheCheckIsOff() throws IOException {
    String belowAFile = Files.createFile(root.resolve("file")).resolve("spool").toString();
    Map<String, String> settings = new HashMap<>(Map.of("exchange.dovetail.root", belowAFile));
    String message = assertFails("CONFIGURATION_INVALID", () -> start(settings));
    assertContains(message, "exchange.dovetail.root");
    assertContains(message, belowAFile);
    settings.put("exchange.dovetail.checkOnStart", " False ");
    start(settings);
    settings.put("exchange.dovetail.check-on-start", "true");
    assertContains(assertFails("CONFIGURATION_INVALID", () -> start(settings)), "given twice");
  }

  @Test
  void aSettingInAnotherSpellingReplacesThePluginsDefault() {
    try (Engine engine =
        new Engine(Map.of("root", root.toString(), "Writer-Memory", "8MB", "Compression", "LZ4"))) {
      engine.stage(1).run(0, 0, List.of(Slices.allocate(100_000)));
      assertTrue(files(root).get(0).length() < 10_000);
    }
  }

  @Test
  void environmentVariablesAreFilledInAndOtherTextIsKept() {
    String home = System.getenv("HOME");
    try (Engine engine = new Engine(Map.of("root", root + "/${ENV:HOME}/$1/${env:HOME}"))) {
      engine.stage(1).run(0, 0, List.of(Slices.allocate(100)));
      Path written = files(root).get(0).toPath();
      assertTrue(written.startsWith(Path.of(root.toString(), home, "$1", home)), written::toString);
    }
  }

  @Test
  void aSettingsFileGivesTheRootAndReplacesThePluginsDefault(@TempDir Path etc) throws IOException {
    Path file = etc.resolve("dovetail.properties");
    String text = "\ufeffexchange.dovetail.root=" + root + "\r\ncompression = lz4\r\n";
    Files.writeString(file, text, StandardCharsets.UTF_16LE);
    try (Engine engine = new Engine(Map.of("settings-file", file.toString()))) {
      engine.stage(1).run(0, 0, List.of(Slices.allocate(100_000)));
      assertTrue(files(root).get(0).length() < 10_000);
    }

    Files.writeString(file, "# The spool\nmemory = plenty\n");
    Map<String, String> settings = Map.of("exchange.dovetail.settings-file", file.toString());
    assertContains(assertFails("CONFIGURATION_INVALID", () -> start(settings)), file + ", line 2");
  }

  private void start(Map<String, String> settings) {
    Map<String, String> all = new HashMap<>(Map.of("exchange.dovetail.root", root.toString()));
    all.putAll(settings);
    Engine.factory().create(all).shutdown();
  }

  @Test
  void aTrinoWithAnotherSpiIsRefused() throws Exception {
    URL[] classPath = {
      Path.of("target/dependency/trino-spi-400.jar").toUri().toURL(),
      whereIs(DovetailPlugin.class),
      whereIs(io.dovetail.Client.class),
      whereIs(Slice.class)
    };
    try (var loader = new URLClassLoader(classPath, ClassLoader.getPlatformClassLoader())) {
      Class<?> type = loader.loadClass(DovetailPlugin.class.getName());
      Object plugin = type.getConstructor().newInstance();
      Object factory =
          ((List<?>) type.getMethod("getExchangeManagerFactories").invoke(plugin)).get(0);
      var create =
          loader
              .loadClass("io.trino.spi.exchange.ExchangeManagerFactory")
              .getMethod("create", Map.class);
      var refusal =
          assertThrows(InvocationTargetException.class, () -> create.invoke(factory, Map.of()));
      assertContains(refusal.getCause().toString(), "cannot work with this version of Trino");
    }
  }

  private static URL whereIs(Class<?> type) {
    return type.getProtectionDomain().getCodeSource().getLocation();
  }
}
