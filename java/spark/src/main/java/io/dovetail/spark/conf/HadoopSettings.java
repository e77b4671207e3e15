package io.dovetail.spark.conf;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;

/** What Hadoop's configuration says about the stores that hold the roots, in Dovetail's names. */
public final class HadoopSettings {
  private static final Pattern URL = Pattern.compile("[\\s'\"]*([a-zA-Z0-9]+):/*([^/\\s'\"]*).*");

  /** A value, and the Hadoop property that gave it. */
  public static final class Found {
    final String value;
    final String origin;

    /** If set, the value is only a stand-in, and the job must not start if it would be used. */
    final String problem;

    /** The secret properties that the value was made from. */
    final Set<String> secrets = new TreeSet<>();

    Found(String value, String origin) {
      this(value, origin, null);
    }

    private Found(String value, String origin, String problem) {
      this.value = value;
      this.origin = origin;
      this.problem = problem;
    }

    static Found problem(String origin, String problem) {
      return new Found("unusable", origin, problem);
    }

    Found as(String other) {
      return problem == null ? new Found(other, origin).needing(this) : this;
    }

    Found needing(Found other) {
      secrets.addAll(other.secrets);
      return this;
    }
  }

  /** Where the job's Hadoop configuration comes from. */
  public interface Source {
    Configuration get();

    /** Hears of each property that is no secret and was read, and each secret that is used. */
    default void needs(String property) {}
  }

  private final Source source;
  final Configuration hadoop;
  final Map<String, String> environment;

  /** The settings that the user gave Dovetail itself. */
  final Map<String, String> given;

  final Map<String, Found> found = new TreeMap<>();

  HadoopSettings(
      Source source,
      Configuration hadoop,
      Map<String, String> environment,
      Map<String, String> given) {
    this.source = source;
    this.hadoop = hadoop;
    this.environment = environment;
    this.given = given;
  }

  /** Asks for the configuration only if some root has a use for it. */
  public static Map<String, Found> derive(
      Map<String, String> given, Source source, Map<String, String> environment) {
    Map<String, List<Map<String, Found>>> byStore = new TreeMap<>();
    Configuration hadoop = null;
    String[] roots =
        String.join(
                ",",
                given.get("root"),
                given.getOrDefault("draining-root", ""),
                given.getOrDefault("trace.root", ""))
            .split(",", -1);
    for (int place = 0; place < roots.length; place++) {
      Matcher url = URL.matcher(roots[place]);
      String scheme = url.matches() ? url.group(1).toLowerCase(Locale.ROOT) : "";
      if (!scheme.matches("s3a?|abfss?|wasbs?|az|azure|gs|gcs|hdfs|alluxio")) {
        continue;
      }
      hadoop = hadoop == null ? source.get() : hadoop;
      HadoopSettings one =
          new HadoopSettings(source, new Configuration(hadoop), environment, given);
      String store = one.addRoot(scheme, url.group(2));
      // The trace root comes last, and has no say in a store that the shuffle uses.
      if (place < roots.length - 1 || !byStore.containsKey(store)) {
        byStore.computeIfAbsent(store, unused -> new ArrayList<>()).add(one.found);
      }
    }
    Map<String, Found> all = new TreeMap<>();
    byStore.values().forEach(ofRoots -> all.putAll(agreed(ofRoots)));
    return all;
  }

  private String addRoot(String scheme, String authority) {
    switch (scheme) {
      case "s3":
      case "s3a":
        new S3aSettings(this, authority).add();
        return "s3";
      case "gs":
      case "gcs":
        new GcsSettings(this).add();
        return "gcs";
      case "hdfs":
        new ClusterSettings(this).addHdfs();
        return "hdfs";
      case "alluxio":
        new ClusterSettings(this).addAlluxio();
        return "alluxio";
      default:
        new AzureSettings(this, scheme, authority, given.get("azure.account")).add();
        return "azure";
    }
  }

  /** Dovetail has one set of settings for each kind of store, so its roots must not differ. */
  private static Map<String, Found> agreed(List<Map<String, Found>> ofRoots) {
    Map<String, Found> result = new TreeMap<>();
    ofRoots.forEach(result::putAll);
    for (String name : new TreeSet<>(result.keySet())) {
      Found one = result.get(name);
      for (Map<String, Found> root : ofRoots) {
        Found other = root.get(name);
        if (one.problem == null && (other == null || !other.value.equals(one.value))) {
          String problem = "does not hold for every root, and Dovetail has one value for all";
          result.put(name, Found.problem(one.origin, problem));
        } else if (other != null) {
          one.needing(other);
        }
      }
    }
    return result;
  }

  public void put(String name, Found value) {
    if (value != null) {
      found.put(name, value);
    }
  }

  /**
   * Call it once the store's endpoint is found. With no proxy of their own, Hadoop's use the JVM's.
   */
  void putProxy(String store, Found own, String usualEndpoint) {
    String name = store + ".endpoint";
    String endpoint = given.getOrDefault(name, text(found.get(name), usualEndpoint));
    put(store + ".proxy", own != null ? own : ProxySettings.ofJvm(endpoint));
  }

  /** The first of the properties that is set, or null. */
  Found plain(String... names) {
    for (String name : names) {
      String value = hadoop.getTrimmed(name, "");
      if (!value.isEmpty()) {
        source.needs(name);
        return new Found(value, name);
      }
    }
    return null;
  }

  /** Whether the property is set, but to nothing. */
  boolean isBlank(String name) {
    source.needs(name);
    return "".equals(hadoop.getTrimmed(name));
  }

  /** Like {@link #plain}, but looks in Hadoop's credential stores first. */
  public Found secret(String... names) {
    for (String name : names) {
      try {
        char[] value = hadoop.getPassword(name);
        if (value != null && !new String(value).trim().isEmpty()) {
          Found secret = new Found(new String(value).trim(), name);
          // Executors open a credential store themselves.
          if (secret.value.equals(hadoop.getTrimmed(name))) {
            secret.secrets.add(name);
          }
          return secret;
        }
      } catch (IOException e) {
        Throwable cause = e.getCause() == null ? e : e.getCause();
        return Found.problem(name, "cannot be read from its credential store (" + cause + ")");
      }
    }
    return null;
  }

  public static String text(Found found, String otherwise) {
    return found == null ? otherwise : found.value;
  }

  static String simpleName(String className) {
    return className.substring(className.lastIndexOf('.') + 1).trim();
  }

  static Found unsupported(Found found, String what) {
    return Found.problem(found.origin, "asks for " + what + ", which Dovetail cannot follow");
  }
}
