package io.dovetail.trino.server;

import static io.dovetail.testing.TestStore.S3;

import io.dovetail.testing.Proxy;
import io.dovetail.testing.TestStore;
import java.util.HashMap;
import java.util.Map;

/** Each exchange manager's properties, in a map that the caller may change. */
final class Exchanges {
  private Exchanges() {}

  static Map<String, String> dovetail(TestStore store) {
    Map<String, String> settings = new HashMap<>(store.settings());
    settings.put("root", store.root());
    return dovetail(settings);
  }

  static Map<String, String> dovetailOnMinio(Proxy proxy) {
    return dovetail(S3.settingsThrough(proxy));
  }

  static Map<String, String> dovetail(Map<String, String> settings) {
    Map<String, String> properties = new HashMap<>(Map.of("exchange-manager.name", "dovetail"));
    settings.forEach((name, value) -> properties.put("exchange.dovetail." + name, value));
    return properties;
  }

  static Map<String, String> builtInOnMinio(Proxy proxy) {
    return builtIn(S3.settingsThrough(proxy));
  }

  /** On the S3 root that Dovetail's settings name. */
  static Map<String, String> builtIn(Map<String, String> settings) {
    Map<String, String> properties = new HashMap<>(Map.of("exchange-manager.name", "filesystem"));
    properties.put("exchange.base-directories", settings.get("root") + "/built-in");
    properties.put("exchange.s3.endpoint", settings.get("s3.endpoint"));
    properties.put("exchange.s3.region", "us-east-1");
    properties.put("exchange.s3.path-style-access", "true");
    properties.put("exchange.s3.aws-access-key", settings.get("s3.access-key"));
    properties.put("exchange.s3.aws-secret-key", settings.get("s3.secret-key"));
    return properties;
  }
}
