package io.dovetail.spark;

import java.io.File;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.spark.SparkConf;
import scala.Option;
import scala.Tuple2;

/** The library's settings: the user's, unparsed, over defaults that follow Spark's settings. */
final class ClientSettings {
  static final String PREFIX = "spark.shuffle.dovetail.";

  /** An item of a list that has no scheme, and does not start with a slash. */
  private static final Pattern RELATIVE_ROOT =
      Pattern.compile("(^|,)[\\s'\"]*[\\p{L}\\d._][^:,]*(,|$)");

  private final Map<String, String> settings = new TreeMap<>();

  private ClientSettings() {}

  static Map<String, String> from(SparkConf conf, File[] localDirs, Option<byte[]> encryptionKey) {
    ClientSettings result = new ClientSettings();
    for (Tuple2<String, String> setting : conf.getAllWithPrefix(PREFIX)) {
      result.settings.put(setting._1(), setting._2());
    }
    result.requireRoot(conf);
    if (!result.has("memory")) {
      result.settings.put("memory", overheadMib(conf) / 2 + "MiB");
    }
    result.setDefault(
        "spill.dir", Arrays.stream(localDirs).map(File::getPath).collect(Collectors.joining(",")));
    if (encryptionKey.isDefined()) {
      result.setDefault("encryption.key", hex(encryptionKey.get()));
    }
    if (!result.has("compression")) {
      result.followCompression(conf);
    }
    return result.settings;
  }

  private void requireRoot(SparkConf conf) {
    String advice =
        "Set " + PREFIX + "root to an s3:// URL, or the absolute path of a folder that all share";
    if (!has("root")) {
      throw new IllegalArgumentException(advice + ".");
    }
    if (!isLocal(conf) && RELATIVE_ROOT.matcher(value("root")).find()) {
      throw new IllegalArgumentException(advice + ": a relative path differs on each executor.");
    }
  }

  private static boolean isLocal(SparkConf conf) {
    return conf.get("spark.master", "").matches("local(\\[.*)?");
  }

  private void followCompression(SparkConf conf) {
    if (!conf.getBoolean("spark.shuffle.compress", true)) {
      settings.put("compression", "none");
    } else if (plain(conf.get("spark.io.compression.codec", "lz4")).contains("zstd")) {
      settings.put("compression", "zstd");
      setDefault("compression.level", conf.get("spark.io.compression.zstd.level", "1"));
    }
  }

  /** What cluster managers allow beside the heap of the process that runs the tasks. */
  private static long overheadMib(SparkConf conf) {
    String process = isLocal(conf) ? "spark.driver." : "spark.executor.";
    long floor = conf.getSizeAsMb(process + "minMemoryOverhead", "384m");
    long explicit = conf.getSizeAsMb(process + "memoryOverhead", "0");
    double factor = conf.getDouble(process + "memoryOverheadFactor", 0.1);
    long heap = conf.getSizeAsMb(process + "memory", "1g");
    // The library needs some room even where the user allows next to none.
    return Math.max(64, explicit > 0 ? explicit : Math.max(floor, (long) (factor * heap)));
  }

  private void setDefault(String name, String value) {
    if (!has(name)) {
      settings.put(name, value);
    }
  }

  private boolean has(String name) {
    return !value(name).trim().isEmpty();
  }

  /** The library accepts any letter case and separators in a name. */
  private String value(String name) {
    return settings.entrySet().stream()
        .filter(given -> plain(given.getKey()).equals(plain(name)))
        .map(Map.Entry::getValue)
        .collect(Collectors.joining(" "));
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
