package io.dovetail.trino;

import static io.dovetail.testing.FileTree.files;
import static io.dovetail.trino.Engine.readAll;
import static io.dovetail.trino.Support.assertFails;
import static io.dovetail.trino.Support.pages;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.airlift.slice.Slice;
import io.dovetail.testing.Await;
import io.dovetail.trino.Engine.Stage;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Pages that Trino has not encrypted reach no store in clear text. */
class ClearTextTest extends OnFolder {
  private static final String SECRET = "the secret ingredient";
  private static final List<Slice> PAGES = pages(SECRET.repeat(1000));
  private static final String RESULTS = "query-results-exchange-20260101_000000_00001_test";

  @ParameterizedTest
  @ValueSource(strings = {RESULTS, "direct-exchange-0-7", "direct-exchange-merge-0-7", "unknown"})
  void aBufferIsCompressedAndEncryptedUnderAKeyThatOnlyItsNodeHas(String id) throws IOException {
    Stage stage = engine.buffer(id).run(0, 0, PAGES);
    assertFalse(holdsSecret(root));
    assertTrue(files(root).get(0).length() < 2000);
    assertEquals(PAGES, readAll(stage.source()));
    assertFails(
        "DOVETAIL_ACCESS_DENIED", () -> readAll(engine.source(stage.selector(), stage.handles())));
  }

  @Test
  void theOutputOfAStageIsStoredAsTrinoSealedIt() throws IOException {
    engine.stage(1).run(0, 0, PAGES);
    assertTrue(holdsSecret(root));
    assertTrue(files(root).get(0).length() > PAGES.get(0).length());
  }

  @Test
  void aBufferIsTracedOnlyUnderATraceKey(@TempDir Path traces) throws IOException {
    Map<String, String> settings =
        new HashMap<>(Map.of("root", root.toString(), "trace.root", traces.toString()));
    try (Engine keyless = new Engine(settings)) {
      keyless.buffer(RESULTS).run(0, 0, PAGES);
    }
    settings.put("trace.key", "00".repeat(32));
    engine.close();
    engine = new Engine(settings);
    engine.buffer(RESULTS).run(0, 0, PAGES);
    Await.until(
        "a trace ends", () -> files(traces).stream().anyMatch(it -> it.getName().equals("end")));
    assertEquals(1, files(traces).stream().filter(it -> it.getName().equals("start")).count());
    assertFalse(holdsSecret(traces));
  }

  private static boolean holdsSecret(Path folder) throws IOException {
    for (File file : files(folder)) {
      if (Files.readString(file.toPath(), ISO_8859_1).contains(SECRET)) {
        return true;
      }
    }
    return false;
  }
}
