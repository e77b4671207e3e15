package io.dovetail.spark;

import static io.dovetail.spark.HadoopSettings.text;
import static io.dovetail.spark.HadoopSettings.unsupported;

import io.dovetail.spark.HadoopSettings.Found;
import java.util.Locale;

/** Reads {@code fs.gs.*}, as versions 2 and 3 of Google's Hadoop connector do. */
final class GcsSettings {
  private final HadoopSettings settings;

  GcsSettings(HadoopSettings settings) {
    this.settings = settings;
  }

  void add() {
    Found endpoint = settings.plain("fs.gs.storage.root.url");
    if (endpoint != null && !endpoint.value.matches("https://storage[.]googleapis[.]com/?")) {
      settings.put("gcs.endpoint", endpoint);
    }
    settings.put("gcs.credentials-file", credentials());
  }

  private Found credentials() {
    Found other = auth("impersonation.service.account");
    if (other != null) {
      return unsupported(other, "impersonation");
    }
    Found type = auth("type");
    switch (text(type, "").toUpperCase(Locale.ROOT)) {
      case "":
        return withoutType();
      case "SERVICE_ACCOUNT_JSON_KEYFILE":
        return auth("service.account.json.keyfile");
      case "WORKLOAD_IDENTITY_FEDERATION_CREDENTIAL_CONFIG_FILE":
        return auth("workload.identity.federation.credential.config.file");
      // The library looks in these places by itself.
      case "APPLICATION_DEFAULT":
        return null;
      case "COMPUTE_ENGINE":
        settings.expectMachineIdentity(type, "GOOGLE_APPLICATION_CREDENTIALS");
        return null;
      default:
        return unsupported(type, type.value);
    }
  }

  private Found withoutType() {
    for (String name :
        new String[] {"access.token.provider.impl", "service.account.email", "client.id"}) {
      Found other = auth(name);
      if (other != null) {
        return unsupported(other, "credentials that are not in a JSON file");
      }
    }
    return auth("service.account.json.keyfile");
  }

  private Found auth(String name) {
    return settings.plain("fs.gs.auth." + name, "google.cloud.auth." + name);
  }
}
