package io.dovetail.spark;

import java.io.File;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.spark.SparkConf;
import scala.Option;
import scala.Tuple2;

/** The library's settings: the user's, unparsed, over defaults that follow Spark's settings. */
final class ClientSettings {
  static final String PREFIX = "spark.shuffle.dovetail.";

  private final Map<String, String> settings = new TreeMap<>();

  private ClientSettings() {}

  static Map<String, String> from(SparkConf conf, File[] localDirs, Option<byte[]> encryptionKey) {
    ClientSettings result = new ClientSettings();
    for (Tuple2<String, String> setting : conf.getAllWithPrefix(PREFIX)) {
      result.settings.put(setting._1(), setting._2());
    }
    if (result.settings.isEmpty()) {
      throw new IllegalArgumentException(
          "Set " + PREFIX + "root to a folder or an s3:// URL that every executor can reach.");
    }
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
    boolean local = conf.get("spark.master", "").matches("local(\\[.*)?");
    String process = local ? "spark.driver." : "spark.executor.";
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

  /** The library accepts several spellings of a name, and refuses two of them together. */
  private boolean has(String name) {
    return settings.keySet().stream().anyMatch(given -> plain(given).equals(plain(name)));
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
