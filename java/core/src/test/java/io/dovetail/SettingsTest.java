package io.dovetail;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.DovetailException.InvalidArgument;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SettingsTest {
  @Test
  void aPluginSeesTheSettingsFileAndRanksBelowIt(@TempDir Path folder) throws IOException {
    Path file = folder.resolve("dovetail.properties");
    String root = folder + "/\u00e9t\u00e9";
    Files.write(file, ("ROOT = " + root + "\r\nmemory 64m").getBytes(StandardCharsets.UTF_16));
    Map<String, String> settings = new HashMap<>();
    settings.put("settingsFile", file.toString());
    settings.put("default.memory", "1g");
    settings.put("default.threads", "1");

    Map<String, String> resolved = Client.resolve(settings);
    assertEquals("[memory, root, settings-file, threads]", resolved.keySet().toString());
    assertEquals(root, resolved.get("root"));
    try (Client client = new Client(settings)) {
      assertEquals(64 << 20, client.counters().get("memory.budget"));
    }

    Files.write(file, "\nmemroy 64m".getBytes(StandardCharsets.UTF_8));
    String message = assertThrows(InvalidArgument.class, () -> Client.resolve(settings)).toString();
    assertTrue(message.contains(file + ", line 2"), message);
  }
}
