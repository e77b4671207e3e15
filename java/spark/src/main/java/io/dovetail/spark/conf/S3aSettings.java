package io.dovetail.spark.conf;

import static io.dovetail.spark.conf.HadoopSettings.text;

import io.dovetail.spark.conf.HadoopSettings.Found;
import java.util.Locale;

/** Reads {@code fs.s3a.*} for one bucket, as Hadoop's S3A connector does. */
final class S3aSettings {
  private static final String ALL = "fs.s3a.";
  private static final String STORES = "hadoop.security.credential.provider.path";
  static final String PROVIDERS = "aws.credentials.provider";

  private final HadoopSettings settings;
  private final String bucket;
  private final String ofBucket;

  S3aSettings(HadoopSettings settings, String bucket) {
    this.settings = settings;
    this.bucket = bucket;
    this.ofBucket = ALL + "bucket." + bucket + ".";
  }

  void add() {
    Found stores = plain("security.credential.provider.path");
    if (stores != null) {
      settings.hadoop.set(STORES, stores.value + "," + settings.hadoop.get(STORES, ""));
    }
    addServer();
    settings.putProxy("s3", proxy(), bucket + ".s3.amazonaws.com");
    addCredentials(plain(PROVIDERS), true);
    addEncryption();
    settings.put("s3.storage-class", plain("create.storage.class"));
  }

  private void addServer() {
    Found endpoint = plain("endpoint");
    // Spark fills in this one when the user gives none, and it stands for any region.
    if (endpoint != null && endpoint.value.matches("(https://)?s3[.]amazonaws[.]com/?")) {
      endpoint = null;
    }
    if (endpoint != null) {
      settings.put("s3.endpoint", withScheme(endpoint, !is("connection.ssl.enabled", "false")));
    }
    Found region = plain("endpoint.region");
    if (region != null && !region.value.matches(endpoint == null ? "sdk|ec2|auto" : "sdk|ec2")) {
      settings.put("s3.region", region);
    }
    settings.put("s3.follow-region", plain("cross.region.access.enabled"));
    if (is("path.style.access", "true")) {
      settings.put("s3.path-style", plain("path.style.access"));
    } else if (endpoint != null && canPrefixHost(endpoint.value)) {
      settings.put("s3.path-style", new Found("false", ALL + "path.style.access"));
    }
  }

  private Found proxy() {
    // An empty host for one bucket exempts it from the general proxy.
    if (settings.isBlank(ofBucket + "proxy.host")) {
      return new Found("none", ofBucket + "proxy.host");
    }
    Found host = plain("proxy.host");
    Found port = is("proxy.port", "-1") ? null : plain("proxy.port");
    if (host == null) {
      return port == null ? null : Found.problem(port.origin, "needs " + ALL + "proxy.host");
    }
    Found domain = plain("proxy.domain");
    if (domain != null) {
      return HadoopSettings.unsupported(domain, "NTLM");
    }
    Found address = host.as(ProxySettings.address(host.value, text(port, null)));
    return ProxySettings.url(
        withScheme(address, is("proxy.ssl.enabled", "true")),
        secret("proxy.username"),
        secret("proxy.password"));
  }

  /** Otherwise Amazon's SDK puts the bucket in the path, whatever it is told. */
  private boolean canPrefixHost(String endpoint) {
    return bucket.matches("[a-z0-9-]{3,63}")
        && !endpoint.matches("(\\w+://)?(\\[|[\\d.]+([:/]|$)).*");
  }

  private static Found withScheme(Found endpoint, boolean secure) {
    String scheme = endpoint.value.contains("://") ? "" : secure ? "https://" : "http://";
    return endpoint.as(scheme + endpoint.value);
  }

  /** Follows the list to the first provider that has credentials. */
  private void addCredentials(Found providers, boolean mayAssumeRole) {
    if (providers == null) {
      addDefaultCredentials();
      return;
    }
    String[] names = providers.value.split("[\\s,]+");
    for (int place = 0; place < names.length; place++) {
      String name = HadoopSettings.simpleName(names[place]);
      boolean isLast = place == names.length - 1;
      switch (name) {
        case "":
          break;
        case "TemporaryAWSCredentialsProvider":
        case "SimpleAWSCredentialsProvider":
          if (addKeys(name.startsWith("Temporary"))) {
            return;
          }
          break;
        case "EnvironmentVariableCredentialsProvider":
          if (isSet("AWS_ACCESS_KEY_ID")) {
            return;
          }
          break;
        case "WebIdentityTokenCredentialsProvider":
        case "WebIdentityTokenFileCredentialsProvider":
          if (isLast || isSet("AWS_WEB_IDENTITY_TOKEN_FILE")) {
            settings.put("s3.identity", providers.as("web-identity"));
            return;
          }
          break;
        case "ProfileCredentialsProvider":
        case "ProfileAWSCredentialsProvider":
          addProfile(providers, isLast);
          return;
        case "AssumedRoleCredentialProvider":
          if (mayAssumeRole) {
            addRole(providers);
          }
          return;
        // The library looks in these places by itself.
        case "DefaultAWSCredentialsProviderChain":
        case "DefaultCredentialsProvider":
          return;
        case "IAMInstanceCredentialsProvider":
        case "EC2ContainerCredentialsProviderWrapper":
          settings.put("s3.identity", providers.as("machine"));
          return;
        case "InstanceProfileCredentialsProvider":
          settings.put("s3.identity", providers.as("instance"));
          return;
        case "ContainerCredentialsProvider":
          if (isLast
              || isSet("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
              || isSet("AWS_CONTAINER_CREDENTIALS_FULL_URI")) {
            settings.put("s3.identity", providers.as("container"));
            return;
          }
          break;
        default:
          settings.put("s3.access-key", HadoopSettings.unsupported(providers, names[place]));
          return;
      }
    }
  }

  /**
   * Hadoop's default list ends with the machine's identity. Nobody chose that list, so a variable
   * that gives this process another identity still counts. A profile that merely exists does not.
   */
  private void addDefaultCredentials() {
    if (!addKeys(true)
        && !addKeys(false)
        && !isSet("AWS_ACCESS_KEY_ID")
        && !isSet("AWS_WEB_IDENTITY_TOKEN_FILE")
        && !isSet("AWS_PROFILE")) {
      settings.put("s3.identity", new Found("machine", "the default of " + ALL + PROVIDERS));
    }
  }

  private boolean isSet(String variable) {
    return !settings.environment.getOrDefault(variable, "").trim().isEmpty();
  }

  /** The bucket's own keys, or else the general ones, but never some of each. */
  private boolean addKeys(boolean temporary) {
    for (String level : new String[] {ofBucket + ALL, ofBucket, ALL}) {
      Found access = settings.secret(level + "access.key");
      Found secret = settings.secret(level + "secret.key");
      if (access == null && secret == null) {
        continue;
      }
      if (access == null || secret == null) {
        String lacking = level + (access == null ? "access.key" : "secret.key");
        String origin = (access == null ? secret : access).origin;
        settings.put("s3.access-key", Found.problem(origin, "is set, but " + lacking + " is not"));
        return true;
      }
      Found token = temporary ? settings.secret(level + "session.token") : null;
      if (temporary && token == null) {
        return false;
      }
      settings.put("s3.access-key", access);
      settings.put("s3.secret-key", secret);
      settings.put("s3.session-token", token);
      return true;
    }
    return false;
  }

  /** Naming the default profile would make it an error to have none. */
  private void addProfile(Found providers, boolean isLast) {
    Found file = plain("auth.profile.file");
    Found profile = plain("auth.profile.name");
    if (file != null) {
      settings.put("s3.profile", HadoopSettings.unsupported(file, "a profile file of its own"));
    } else if (profile != null) {
      settings.put("s3.profile", profile);
    } else if (isLast) {
      String name = settings.environment.getOrDefault("AWS_PROFILE", "default");
      settings.put("s3.profile", providers.as(name));
    }
  }

  private void addRole(Found providers) {
    Found role = plain("assumed.role.arn");
    Found policy = plain("assumed.role.policy");
    if (role == null) {
      role = Found.problem(providers.origin, "needs " + ALL + "assumed.role.arn");
    } else if (policy != null) {
      role = HadoopSettings.unsupported(policy, "a session policy");
    }
    settings.put("s3.role-arn", role);
    settings.put("s3.role-session-name", plain("assumed.role.session.name"));
    settings.put("s3.role-external-id", secret("assumed.role.external.id"));
    Found sts = plain("assumed.role.sts.endpoint");
    settings.put("s3.sts-endpoint", sts == null ? null : withScheme(sts, true));
    addCredentials(plain("assumed.role.credentials.provider"), false);
  }

  private void addEncryption() {
    Found method = secret("encryption.algorithm", "server-side-encryption-algorithm");
    if (method == null || settings.given.containsKey("s3.sse")) {
      return;
    }
    String name = method.value.toUpperCase(Locale.ROOT);
    if (!name.startsWith("CSE")) {
      settings.put("s3.sse", method);
      if (!name.matches("AES256|SSE.S3")) {
        settings.put("s3.sse-key", secret("encryption.key", "server-side-encryption.key"));
      }
    } else if (!settings.given.containsKey("encryption.key")) {
      String problem = "asks for client-side encryption: set spark.io.encryption.enabled=true";
      settings.put("s3.sse", Found.problem(method.origin, problem));
    }
  }

  private Found plain(String name) {
    return settings.plain(ofBucket + name, ALL + name);
  }

  private Found secret(String name) {
    return settings.secret(ofBucket + name, ALL + name);
  }

  private Found secret(String name, String older) {
    return settings.secret(ofBucket + name, ofBucket + older, ALL + name, ALL + older);
  }

  private boolean is(String name, String value) {
    return text(plain(name), "").equalsIgnoreCase(value);
  }
}
