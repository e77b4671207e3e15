package io.dovetail.spark.conf;

import io.dovetail.spark.compat.MapOutputTable;
import io.dovetail.spark.compat.SparkDefaults;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Tuple2;

/** Spark's own settings: those that Dovetail needs, and those that cannot work with it. */
public final class SparkSetup {
  private static final Logger LOG = LoggerFactory.getLogger(SparkSetup.class);

  private static final String IO_PLUGIN = "spark.shuffle.sort.io.plugin.class";
  private static final String OUR_IO_PLUGIN = "io.dovetail.spark.DovetailShuffleDataIO";
  private static final String SHUFFLE_TRACKING = "spark.dynamicAllocation.shuffleTracking.enabled";
  private static final String LOCALITY = "spark.shuffle.reduceLocality.enabled";
  private static final String NODE_WAIT = "spark.locality.wait.node";
  private static final String PUSH = "spark.shuffle.push.enabled";
  private static final String DROP_HOST = "spark.files.fetchFailure.unRegisterOutputOnHost";
  private static final String LOG_CONF = "spark.logConf";
  private static final String REDACTION = "spark.redaction.regex";

  /** Spark's default pattern misses "access-key", "encryption.key" and "connection-string". */
  private static final String SECRET_NAMES =
      "(?i:spark[.]shuffle[.]dovetail[.][^=\\s]*(key|secret|token|connection|external|properties|proxy))";

  private SparkSetup() {}

  /** Changes the driver's settings before Spark reads them. Executors inherit the result. */
  public static void adjust(SparkConf conf) {
    redactSecrets(conf);
    installIoPlugin(conf);
    ContainerMemory.recordDefaultProfile(conf);
    if (!conf.contains(SHUFFLE_TRACKING)) {
      set(conf, SHUFFLE_TRACKING, "false", "idle executors hold no shuffle data, and may leave");
    } else if (conf.getBoolean(SHUFFLE_TRACKING, false)) {
      LOG.warn("{} keeps idle executors, though Dovetail does not need them", SHUFFLE_TRACKING);
    }
  }

  /**
   * A reducer prefers the made-up host of its inputs. Beside tasks that prefer a real one, it would
   * wait for that host: three seconds on a cluster, and for ever in local mode.
   */
  public static void waitForNoHost(SparkConf conf) {
    if (isLocal(conf)) {
      set(conf, NODE_WAIT, "0", "there is no other host to wait for");
    } else {
      set(conf, LOCALITY, "false", "no machine is nearer to the store than another");
      new MapOutputTable().turnOffLocality();
    }
  }

  public static void refuseConflicts(SparkConf conf) {
    if (conf.getBoolean(PUSH, false)) {
      throw conflict(PUSH, "true", "it pushes local shuffle files, and Dovetail writes none");
    }
    if (conf.getBoolean(DROP_HOST, false) && hasShuffleService(conf)) {
      throw conflict(DROP_HOST, "true", "one damaged object would discard every map's output");
    }
  }

  public static boolean isLocal(SparkConf conf) {
    return conf.get("spark.master", "").matches("local(\\[.*)?");
  }

  public static boolean hasShuffleService(SparkConf conf) {
    return conf.getBoolean("spark.shuffle.service.enabled", false);
  }

  private static void installIoPlugin(SparkConf conf) {
    String chosen = conf.get(IO_PLUGIN, OUR_IO_PLUGIN).trim();
    if (!chosen.equals(OUR_IO_PLUGIN) && !chosen.equals(LocalDiskShuffleDataIO.class.getName())) {
      throw conflict(IO_PLUGIN, chosen, "Dovetail needs its own plugin there");
    }
    set(conf, IO_PLUGIN, OUR_IO_PLUGIN, "losing an executor then reruns no finished map");
  }

  private static void redactSecrets(SparkConf conf) {
    String current = conf.get(REDACTION, SparkDefaults.redactionPattern());
    Pattern redacted = Pattern.compile(current);
    Pattern secret = Pattern.compile(SECRET_NAMES);
    SortedMap<String, String> exposed = new TreeMap<>();
    for (Tuple2<String, String> setting : conf.getAll()) {
      if (secret.matcher(setting._1()).find() && !redacted.matcher(setting._1()).find()) {
        exposed.put(setting._1(), setting._2());
      }
    }
    if (!exposed.isEmpty()) {
      set(conf, REDACTION, SECRET_NAMES + "|" + current, "it must hide " + exposed.firstKey());
    }
    exposed.entrySet().removeIf(setting -> holdsNoSecret(setting.getKey(), setting.getValue()));
    // Spark also hides a value that matches the pattern.
    exposed.values().removeIf(value -> redacted.matcher(value).find());
    if (conf.getBoolean(LOG_CONF, false) && !exposed.isEmpty()) {
      throw printed(exposed.keySet(), current);
    }
  }

  private static boolean holdsNoSecret(String name, String value) {
    return value.trim().isEmpty() || (name.matches("(?i).*proxy") && !value.contains("@"));
  }

  /** Spark prints its settings before it loads any plugin, so all that is left is to refuse. */
  private static IllegalArgumentException printed(Set<String> names, String pattern) {
    return new IllegalArgumentException(
        String.format(
            "%s=true cannot work with Dovetail while %s misses these secrets: %s. Move them to a"
                + " settings file, or set %2$s to \"%s|shuffle[.]dovetail\". If this driver logs at INFO, Spark has"
                + " just printed them: replace them.",
            LOG_CONF, REDACTION, String.join(", ", names), pattern));
  }

  private static void set(SparkConf conf, String name, String value, String reason) {
    conf.set(name, value);
    LOG.info("Dovetail set {}={}: {}", name, value, reason);
  }

  private static IllegalArgumentException conflict(String name, String value, String reason) {
    return new IllegalArgumentException(
        name + "=" + value + " cannot work with Dovetail: " + reason + ". Remove that setting.");
  }
}
