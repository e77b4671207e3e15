package io.dovetail.spark;

import io.dovetail.testing.Proxy;
import io.dovetail.testing.S3Server;
import io.dovetail.testing.TestStore;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Settings for a {@link TestSpark} whose requests are counted. Later ones override earlier. */
final class S3Settings {
  private S3Settings() {}

  static String[] of(S3Server server, String... more) {
    Map<String, String> store = server.settings("s3a://shuffle/jobs");
    // A lease would take faults that are meant for tasks.
    store.put("lease.timeout", "off");
    return join(store, more);
  }

  /** With outputs in their locations and copies, as Dovetail has them by default. */
  static String[] withDefaults(S3Server server, String... more) {
    List<String> settings = new ArrayList<>(List.of(".inline.size", ".cache.size"));
    settings.addAll(List.of(more));
    return of(server, settings.toArray(String[]::new));
  }

  static String[] ofMinioBehind(Proxy proxy, String... more) {
    return join(TestStore.S3.settingsThrough(proxy), more);
  }

  private static String[] join(Map<String, String> store, String... more) {
    List<String> settings = new ArrayList<>(List.of("spark.sql.adaptive.enabled=false"));
    store.forEach((name, value) -> settings.add("." + name + "=" + value));
    settings.addAll(List.of(more));
    return settings.toArray(String[]::new);
  }
}
