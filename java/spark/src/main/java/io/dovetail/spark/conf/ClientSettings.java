package io.dovetail.spark.conf;

import io.dovetail.Client;
import io.dovetail.PluginSettings;
import io.dovetail.spark.conf.HadoopSettings.Found;
import java.io.File;
import java.util.Arrays;
import java.util.Collection;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.spark.SparkConf;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;
import scala.Tuple2;

/** The library's settings: the user's, unparsed, over defaults from Spark's and Hadoop's. */
public final class ClientSettings {
  public static final String PREFIX = "spark.shuffle.dovetail.";

  private static final Logger LOG = LoggerFactory.getLogger(ClientSettings.class);

  /** The plugin's own setting, which the library does not know. */
  private static final String USE_HADOOP = "use-hadoop-settings";

  /** The library ranks a name with this prefix below the user's settings and settings file. */
  static final String DEFAULT = "default.";

  private static final String HDFS_PROPERTIES = "hdfs.properties";

  /** An item of a list that has no scheme, and does not start with a slash. */
  private static final Pattern RELATIVE_ROOT =
      Pattern.compile("(^|,)[\\s'\"]*[\\p{L}\\d._][^:,]*(,|$)");

  private final Map<String, String> settings = new TreeMap<>();

  private ClientSettings() {}

  public static Map<String, String> from(
      SparkConf conf,
      File[] localDirs,
      Option<byte[]> encryptionKey,
      HadoopSettings.Source hadoop) {
    ClientSettings result = new ClientSettings();
    for (Tuple2<String, String> setting : conf.getAllWithPrefix(PREFIX)) {
      result.settings.put(setting._1(), setting._2());
    }
    boolean useHadoop = PluginSettings.takeSwitch(result.settings, USE_HADOOP, true);
    if (encryptionKey.isDefined()) {
      result.setDefault("encryption.key", hex(encryptionKey.get()));
    }
    Map<String, String> given = Client.resolve(result.settings);
    requireRoot(conf, "root", given.get("root"));
    if (given.containsKey("trace.root")) {
      requireRoot(conf, "trace.root", given.get("trace.root"));
    }
    result.setDefault("memory", ContainerMemory.budgetMib(conf) + "MiB");
    result.setDefault("memory.tasks", String.valueOf(ContainerMemory.tasks(conf)));
    result.setDefault(
        "spill.dir", Arrays.stream(localDirs).map(File::getPath).collect(Collectors.joining(",")));
    result.followCompression(conf);
    if (useHadoop) {
      Map<String, Found> derived = HadoopSettings.derive(given, hadoop, System.getenv());
      for (Found used : result.follow(derived, new TreeMap<>(given))) {
        used.secrets.forEach(hadoop::needs);
      }
    }
    return result.settings;
  }

  /** Returns the values that count, logs their names, and refuses any that cannot be used. */
  private Collection<Found> follow(Map<String, Found> hadoop, Map<String, String> given) {
    // The user's own Hadoop properties add to the job's, and win only one by one.
    if (hadoop.containsKey(HDFS_PROPERTIES) && given.containsKey(HDFS_PROPERTIES)) {
      settings.keySet().removeIf(name -> plain(name).equals(plain(HDFS_PROPERTIES)));
      settings.put(
          HDFS_PROPERTIES, hadoop.get(HDFS_PROPERTIES).value + ";" + given.remove(HDFS_PROPERTIES));
    }
    hadoop.forEach((name, found) -> setDefault(name, found.value));
    Map<String, Found> used = new TreeMap<>(hadoop);
    used.keySet().retainAll(Client.resolve(settings).keySet());
    used.keySet().removeAll(given.keySet());
    used.forEach(
        (name, found) -> {
          if (found.problem != null) {
            throw new IllegalArgumentException(
                String.format(
                    "Hadoop's %s %s. Correct that, or give Dovetail its own %s%s.* settings, or set"
                        + " %s%s=false.",
                    found.origin, found.problem, PREFIX, name.split("[.]")[0], PREFIX, USE_HADOOP));
          }
        });
    if (!used.isEmpty()) {
      LOG.info(
          "Dovetail takes these settings from Hadoop's: {}",
          used.entrySet().stream()
              .map(setting -> setting.getKey() + " (" + setting.getValue().origin + ")")
              .collect(Collectors.joining(", ")));
    }
    return used.values();
  }

  private static void requireRoot(SparkConf conf, String name, String root) {
    String advice =
        "Set "
            + PREFIX
            + name
            + " to a store's URL, or the absolute path of a folder that all share";
    if (root == null) {
      throw new IllegalArgumentException(advice + ".");
    }
    if (!SparkSetup.isLocal(conf) && RELATIVE_ROOT.matcher(root).find()) {
      throw new IllegalArgumentException(advice + ": a relative path differs on each executor.");
    }
  }

  private void followCompression(SparkConf conf) {
    if (!conf.getBoolean("spark.shuffle.compress", true)) {
      setDefault("compression", "none");
    } else if (plain(conf.get("spark.io.compression.codec", "lz4")).contains("zstd")) {
      setDefault("compression", "zstd");
      setDefault("compression.level", conf.get("spark.io.compression.zstd.level", "1"));
    }
  }

  private void setDefault(String name, String value) {
    settings.put(DEFAULT + name, value);
  }

  private static String plain(String name) {
    return name.toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9]", "");
  }

  private static String hex(byte[] bytes) {
    StringBuilder text = new StringBuilder();
    for (byte b : bytes) {
      text.append(Character.forDigit(b >> 4 & 15, 16)).append(Character.forDigit(b & 15, 16));
    }
    return text.toString();
  }
}
