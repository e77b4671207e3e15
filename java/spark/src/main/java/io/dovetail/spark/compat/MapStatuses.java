package io.dovetail.spark.compat;

import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.storage.BlockManagerId;

/** Makes what a map task returns to the scheduler. Spark 4.1 added a checksum of the rows to it. */
public final class MapStatuses {
  private static final List<String> WITHOUT_ROW_CHECKSUMS = Arrays.asList("3.5.", "4.0.");
  private static final Class<?>[] PARAMETERS = {
    BlockManagerId.class, long[].class, long.class, long.class
  };
  private static final Method NEW_STATUS = findFactory();

  /** Null before Spark 4.1. */
  private static final Method ROW_CHECKSUMS =
      Reflection.optionalMethod(ShuffleDependency.class, "rowBasedChecksums").orElse(null);

  private MapStatuses() {}

  private static Method findFactory() {
    Method factory = Reflection.method(MapStatus$.class, "apply");
    Class<?>[] found = factory.getParameterTypes();
    if (!Arrays.equals(found, PARAMETERS)
        && !Arrays.equals(found, Arrays.copyOf(PARAMETERS, PARAMETERS.length - 1))) {
      throw new NoSuchMethodError("MapStatus.apply with known parameters, in place of " + factory);
    }
    return factory;
  }

  /** Spark takes equal checksums for equal rows, so a constant one would lose rows in a rerun. */
  static void requireRowChecksums(String version) {
    boolean isAsked = ROW_CHECKSUMS != null;
    boolean isCarried = NEW_STATUS.getParameterCount() == PARAMETERS.length;
    boolean isExpected = WITHOUT_ROW_CHECKSUMS.stream().noneMatch(version::startsWith);
    if (isAsked != isCarried || isExpected && !isAsked) {
      throw new UnsupportedOperationException(
          "Spark "
              + version
              + " compares checksums of a map's rows when it runs again, but this build lacks "
              + (isAsked
                  ? "the checksum in MapStatus.apply"
                  : "ShuffleDependency.rowBasedChecksums")
              + ". Without it Dovetail could lose rows. Use a release of Apache Spark, or remove"
              + " spark.shuffle.manager.");
    }
  }

  /** Whether Spark will compare this map's checksum with that of its next attempt. */
  public static boolean wantsRowChecksum(ShuffleDependency<?, ?, ?> dependency) {
    return ROW_CHECKSUMS != null
        && Array.getLength(Reflection.call(() -> ROW_CHECKSUMS.invoke(dependency))) > 0;
  }

  public static MapStatus of(BlockManagerId address, long[] sizes, long mapId, long checksum) {
    Object[] arguments = {address, sizes, mapId, checksum};
    Object[] accepted = Arrays.copyOf(arguments, NEW_STATUS.getParameterCount());
    return (MapStatus) Reflection.call(() -> NEW_STATUS.invoke(MapStatus$.MODULE$, accepted));
  }
}
