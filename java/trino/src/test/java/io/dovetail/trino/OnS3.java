package io.dovetail.trino;

import java.io.IOException;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Gives each test an S3 server, and an engine that spools to it. */
abstract class OnS3 {
  S3Server store;
  Engine engine;

  @BeforeEach
  void start() throws IOException {
    store = new S3Server();
    engine = store.engine(Map.of());
  }

  void restartWith(Map<String, String> settings) {
    engine.close();
    engine = store.engine(settings);
  }

  @AfterEach
  void stop() {
    engine.close();
    store.close();
  }
}
