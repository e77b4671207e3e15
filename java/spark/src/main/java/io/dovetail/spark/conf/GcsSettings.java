package io.dovetail.spark.conf;

import static io.dovetail.spark.conf.HadoopSettings.text;
import static io.dovetail.spark.conf.HadoopSettings.unsupported;

import io.dovetail.spark.conf.HadoopSettings.Found;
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
    settings.putProxy("gcs", proxy(), "storage.googleapis.com");
    addCredentials();
  }

  private Found proxy() {
    Found address = settings.plain("fs.gs.proxy.address");
    if (address == null) {
      return null;
    }
    return ProxySettings.url(
        address.as(address.value.contains("://") ? address.value : "http://" + address.value),
        settings.secret("fs.gs.proxy.username"),
        settings.secret("fs.gs.proxy.password"));
  }

  private void addCredentials() {
    Found other = auth("impersonation.service.account");
    if (other != null) {
      addFile(unsupported(other, "impersonation"));
      return;
    }
    Found type = auth("type");
    switch (text(type, "").toUpperCase(Locale.ROOT)) {
      case "":
        addWithoutType();
        break;
      case "SERVICE_ACCOUNT_JSON_KEYFILE":
        addFile(auth("service.account.json.keyfile"));
        break;
      case "WORKLOAD_IDENTITY_FEDERATION_CREDENTIAL_CONFIG_FILE":
        addFile(auth("workload.identity.federation.credential.config.file"));
        break;
      // The library looks in these places by itself.
      case "APPLICATION_DEFAULT":
        break;
      case "COMPUTE_ENGINE":
        settings.put("gcs.identity", type.as("machine"));
        break;
      default:
        addFile(unsupported(type, type.value));
    }
  }

  private void addWithoutType() {
    for (String name :
        new String[] {"access.token.provider.impl", "service.account.email", "client.id"}) {
      Found other = auth(name);
      if (other != null) {
        addFile(unsupported(other, "credentials that are not in a JSON file"));
        return;
      }
    }
    Found file = auth("service.account.json.keyfile");
    if (file != null) {
      addFile(file);
    } else if (!settings.environment.containsKey("GOOGLE_APPLICATION_CREDENTIALS")) {
      settings.put("gcs.identity", new Found("machine", "the default of fs.gs.auth.type"));
    }
  }

  private void addFile(Found file) {
    settings.put("gcs.credentials-file", file);
  }

  private Found auth(String name) {
    return settings.plain("fs.gs.auth." + name, "google.cloud.auth." + name);
  }
}
