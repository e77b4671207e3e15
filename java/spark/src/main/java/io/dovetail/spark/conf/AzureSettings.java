package io.dovetail.spark.conf;

import static io.dovetail.spark.conf.HadoopSettings.simpleName;
import static io.dovetail.spark.conf.HadoopSettings.text;
import static io.dovetail.spark.conf.HadoopSettings.unsupported;

import io.dovetail.spark.conf.HadoopSettings.Found;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads {@code fs.azure.*} for one container, as Hadoop's ABFS and WASB connectors do. */
final class AzureSettings {
  private static final String ALL = "fs.azure.";
  private static final Pattern BLOB_ENDPOINT =
      Pattern.compile("(?i)BlobEndpoint\\s*=\\s*([^;\\s]+)");
  private static final Pattern TOKEN_URL = Pattern.compile("(.+?://[^/]+)/([^/]+)/oauth2/.*");

  private final HadoopSettings settings;
  private final String scheme;
  private final String container;

  /** The account's host as the root gives it, then its twin: a key opens both. */
  private final String host;

  private final String twin;

  AzureSettings(HadoopSettings settings, String scheme, String authority, String account) {
    this.settings = settings;
    this.scheme = scheme;
    String[] parts = authority.split("@", 2);
    container = parts[0];
    String named = parts.length == 2 ? parts[1] : String.valueOf(account);
    host = named.contains(".") ? named : named + ".dfs.core.windows.net";
    twin =
        host.contains(".dfs.") ? host.replace(".dfs.", ".blob.") : host.replace(".blob.", ".dfs.");
  }

  void add() {
    Found endpoint = settings.plain(names("abfs.endpoint"));
    if (endpoint != null) {
      boolean secure =
          scheme.equals("abfss")
              || !text(settings.plain(ALL + "always.use.https"), "").equalsIgnoreCase("false");
      String account = host.substring(0, host.indexOf('.'));
      String url = (secure ? "https://" : "http://") + endpoint.value + "/" + account;
      settings.put("azure.endpoint", endpoint.as(url));
    }
    settings.putProxy("azure", null, server());
    Found type = scheme.startsWith("wasb") ? null : settings.plain(names("account.auth.type"));
    switch (text(type, "SharedKey").toLowerCase(Locale.ROOT)) {
      case "sharedkey":
        addKey();
        break;
      case "sas":
        addSignature(type);
        break;
      case "oauth":
        addOauth(type);
        break;
      default:
        settings.put("azure.account-key", unsupported(type, type.value));
    }
  }

  /** The account's host, unless Dovetail's own connection string names another. */
  private String server() {
    String connection = settings.given.getOrDefault("azure.connection-string", "");
    Matcher endpoint = BLOB_ENDPOINT.matcher(connection);
    if (endpoint.find()) {
      return endpoint.group(1);
    }
    return connection.matches("(?i)UseDevelopmentStorage.*") ? "localhost" : host;
  }

  private void addKey() {
    String signature = ALL + "sas." + container + ".";
    Found ofContainer = settings.secret(signature + host, signature + twin);
    Found provider = settings.plain(names("account.keyprovider"));
    Found key = settings.secret(names("account.key"));
    if (ofContainer != null && (key == null || scheme.startsWith("wasb"))) {
      settings.put("azure.sas-token", ofContainer);
    } else if (provider != null && !simpleName(provider.value).equals("SimpleKeyProvider")) {
      settings.put("azure.account-key", unsupported(provider, provider.value));
    } else {
      settings.put("azure.account-key", key);
    }
  }

  private void addSignature(Found type) {
    Found provider = settings.plain(names("sas.token.provider.type"));
    if (provider != null && !simpleName(provider.value).equals("FixedSASTokenProvider")) {
      settings.put("azure.sas-token", unsupported(provider, provider.value));
      return;
    }
    Found token = settings.secret(ALL + "sas.fixed.token." + container + "." + host);
    settings.put("azure.sas-token", token != null ? token : required("sas.fixed.token", type));
  }

  private void addOauth(Found type) {
    Found provider = settings.plain(names("account.oauth.provider.type"));
    if (provider == null) {
      String problem = "needs " + ALL + "account.oauth.provider.type";
      settings.put("azure.client-id", Found.problem(type.origin, problem));
      return;
    }
    switch (simpleName(provider.value)) {
      case "ClientCredsTokenProvider":
        settings.put("azure.client-id", required("account.oauth2.client.id", provider));
        settings.put("azure.client-secret", required("account.oauth2.client.secret", provider));
        addTokenService(required("account.oauth2.client.endpoint", provider));
        break;
      case "WorkloadIdentityTokenProvider":
        Found file = oauth("token.file");
        String usual = "/var/run/secrets/azure/tokens/azure-identity-token";
        settings.put("azure.token-file", file != null ? file : provider.as(usual));
        settings.put("azure.client-id", required("account.oauth2.client.id", provider));
        settings.put("azure.tenant-id", required("account.oauth2.msi.tenant", provider));
        settings.put("azure.authority", oauth("msi.authority"));
        break;
      case "MsiTokenProvider":
        settings.put("azure.identity", provider.as("machine"));
        settings.put("azure.client-id", oauth("client.id"));
        settings.put("azure.identity-endpoint", oauth("msi.endpoint"));
        break;
      default:
        settings.put("azure.client-id", unsupported(provider, provider.value));
    }
  }

  private void addTokenService(Found url) {
    Matcher parts = TOKEN_URL.matcher(url.value);
    if (parts.matches()) {
      settings.put("azure.authority", url.as(parts.group(1)));
      settings.put("azure.tenant-id", url.as(parts.group(2)));
    } else {
      Found malformed = Found.problem(url.origin, "is not https://HOST/TENANT/oauth2/token");
      settings.put("azure.tenant-id", url.problem != null ? url : malformed);
    }
  }

  private Found oauth(String name) {
    return settings.secret(names("account.oauth2." + name));
  }

  private Found required(String name, Found by) {
    Found found = settings.secret(names(name));
    return found != null ? found : Found.problem(by.origin, "needs " + ALL + name);
  }

  private String[] names(String name) {
    return new String[] {ALL + name + "." + host, ALL + name + "." + twin, ALL + name};
  }
}
