package io.dovetail.spark.compat;

import java.util.Arrays;
import java.util.List;
import org.apache.spark.package$;

/** The versions of Spark that this jar serves. */
public final class SparkVersion {
  private static final List<String> SUPPORTED = Arrays.asList("3.5", "4.0", "4.1", "4.2", "4.3");

  private SparkVersion() {}

  public static String running() {
    return package$.MODULE$.SPARK_VERSION();
  }

  public static void requireSupported(String version) {
    if (SUPPORTED.stream().noneMatch(minor -> version.startsWith(minor + "."))) {
      throw new UnsupportedOperationException(
          "This Dovetail jar serves Spark "
              + String.join(", ", SUPPORTED)
              + ", but this is Spark "
              + version
              + ". Use one of those, or remove spark.shuffle.manager.");
    }
    MapStatuses.requireRowChecksums(version);
  }
}
