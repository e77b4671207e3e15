package io.dovetail.trino;

import static java.util.Map.entry;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.PluginSettings;
import io.trino.spi.StandardErrorCode;
import io.trino.spi.TrinoException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Turns {@code exchange-manager.properties} into a client. The library parses the values. */
final class Config {
  private static final String PREFIX = "exchange.dovetail.";
  private static final String CHECK_ON_START = "check-on-start";

  /** The library ranks these below the user's settings, and below a settings file. */
  private static final Map<String, String> DEFAULTS =
      Map.of(
          // A stage's pages arrive compressed and encrypted. Buffers pass over this default.
          "default.compression", "none",
          "default.writer.memory", "48MiB",
          "default.inline.size", "512KiB",
          // Each exchange is an application, and most end too soon to need a lease.
          "default.lease.delay", "1m");

  /** Our names for settings of the built-in exchange, which people carry over. */
  private static final Map<String, String> BUILT_IN =
      Map.ofEntries(
          entry("exchange.base-directories", "root"),
          entry("exchange.s3.aws-access-key", "s3.access-key"),
          entry("exchange.s3.aws-secret-key", "s3.secret-key"),
          entry("exchange.s3.iam-role", "s3.role-arn"),
          entry("exchange.s3.external-id", "s3.role-external-id"),
          entry("exchange.s3.endpoint", "s3.endpoint"),
          entry("exchange.s3.region", "s3.region"),
          entry("exchange.s3.path-style-access", "s3.path-style"),
          entry("exchange.s3.storage-class", "s3.storage-class"),
          entry("exchange.s3.upload.part-size", "upload.part-size"),
          entry("exchange.azure.connection-string", "azure.connection-string"),
          entry("exchange.azure.block-size", "upload.part-size"),
          entry("exchange.gcs.json-key-file-path", "gcs.credentials-file"));

  private Config() {}

  static Client openClient(Map<String, String> properties) {
    Map<String, String> settings = new HashMap<>();
    boolean check;
    Client client;
    try {
      // Trino 434 leaves ${ENV:NAME} for the plugin to fill in.
      new TreeMap<>(properties)
          .forEach(
              (name, value) ->
                  settings.put(withoutPrefix(name), PluginSettings.withVariables(name, value)));
      check = PluginSettings.takeSwitch(settings, CHECK_ON_START, true);
      settings.putAll(DEFAULTS);
      client = new Client(settings);
    } catch (DovetailException e) {
      throw invalid("Cannot start Dovetail" + withSettingsAtFault(e) + ": " + e.getMessage(), e);
    }
    try {
      if (check) {
        client.check();
      }
      return client;
    } catch (DovetailException e) {
      client.close();
      throw invalid("Cannot use " + PREFIX + "root: " + e.getMessage(), e);
    }
  }

  private static String withoutPrefix(String name) {
    if (name.startsWith(PREFIX)) {
      return name.substring(PREFIX.length());
    }
    String advice =
        BUILT_IN.containsKey(name)
            ? "Dovetail calls it " + PREFIX + BUILT_IN.get(name)
            : "Dovetail's settings start with " + PREFIX;
    throw invalid("Unknown setting " + name + ": " + advice, null);
  }

  private static String withSettingsAtFault(DovetailException failure) {
    List<String> names =
        failure instanceof DovetailException.InvalidArgument
            ? ((DovetailException.InvalidArgument) failure).settings()
            : List.of();
    return names.isEmpty() ? "" : " with " + PREFIX + String.join(" and " + PREFIX, names);
  }

  private static TrinoException invalid(String message, Throwable cause) {
    return new TrinoException(StandardErrorCode.CONFIGURATION_INVALID, message, cause);
  }
}
