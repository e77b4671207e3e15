package io.dovetail.trino;

import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Gives each test an engine that spools to a new folder. */
abstract class OnFolder {
  @TempDir Path root;
  Engine engine;

  @BeforeEach
  void start() {
    engine = new Engine(root);
  }

  @AfterEach
  void stop() {
    engine.close();
  }
}
