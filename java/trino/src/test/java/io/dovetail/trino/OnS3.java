package io.dovetail.trino;

import io.dovetail.testing.S3Server;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Gives each test an S3 server, and an engine that spools to it. */
abstract class OnS3 {
  S3Server store;
  Engine engine;

  @BeforeEach
  void start() {
    store = new S3Server();
    engine = newEngine(Map.of());
  }

  void restartWith(Map<String, String> settings) {
    engine.close();
    engine = newEngine(settings);
  }

  Engine newEngine(Map<String, String> more) {
    Map<String, String> settings = store.settings("s3://shuffle/trino");
    settings.put("s3.region", "us-east-1");
    // The check's requests would blur the counts.
    settings.put("check-on-start", "false");
    // Readers must meet the store's faults.
    settings.put("inline.size", "0");
    settings.putAll(more);
    return new Engine(settings);
  }

  @AfterEach
  void stop() {
    engine.close();
    store.close();
  }
}
