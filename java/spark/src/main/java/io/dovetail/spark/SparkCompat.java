package io.dovetail.spark;

import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import org.apache.spark.Aggregator;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.network.shuffle.BlockStoreClient;
import org.apache.spark.package$;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.math.Ordering;

/** The calls that differ between Spark versions: 4.1 added row checksums to each of them. */
final class SparkCompat {
  private static final List<String> SUPPORTED = Arrays.asList("3.5", "4.0", "4.1", "4.2", "4.3");
  private static final List<String> WITHOUT_ROW_CHECKSUMS = Arrays.asList("3.5.", "4.0.");

  /** With the checksum. */
  private static final int STATUS_ARGUMENTS = 4;

  private static final Method NEW_STATUS = method(MapStatus$.class, "apply");
  private static final Method ROW_CHECKSUMS = method(ShuffleDependency.class, "rowBasedChecksums");
  private static final Constructor<?> NEW_SORTER =
      Arrays.stream(ExternalSorter.class.getConstructors())
          .max(Comparator.comparingInt(Constructor::getParameterCount))
          .orElse(null);

  private SparkCompat() {}

  static String version() {
    return package$.MODULE$.SPARK_VERSION();
  }

  static void requireSupported(String version) {
    if (SUPPORTED.stream().noneMatch(minor -> version.startsWith(minor + "."))) {
      throw new UnsupportedOperationException(
          "This Dovetail jar serves Spark "
              + String.join(", ", SUPPORTED)
              + ", but this is Spark "
              + version
              + ". Use one of those, or remove spark.shuffle.manager.");
    }
    requireRowChecksums(version);
  }

  /** Spark takes equal checksums for equal rows, so a constant one would lose rows in a rerun. */
  private static void requireRowChecksums(String version) {
    boolean isAsked = ROW_CHECKSUMS != null;
    boolean isCarried = NEW_STATUS.getParameterCount() == STATUS_ARGUMENTS;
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
  static boolean wantsRowChecksum(ShuffleDependency<?, ?, ?> dependency) {
    return ROW_CHECKSUMS != null
        && Array.getLength(call(() -> ROW_CHECKSUMS.invoke(dependency))) > 0;
  }

  static MapStatus mapStatus(BlockManagerId address, long[] sizes, long mapId, long checksum) {
    Object[] arguments = {address, sizes, mapId, checksum};
    Object[] accepted = Arrays.copyOf(arguments, NEW_STATUS.getParameterCount());
    return (MapStatus) call(() -> NEW_STATUS.invoke(MapStatus$.MODULE$, accepted));
  }

  @SuppressWarnings("unchecked")
  static ExternalSorter<Object, Object, Object> sorter(
      TaskContext context,
      Option<Aggregator<Object, Object, Object>> aggregator,
      Option<Partitioner> partitioner,
      Option<Ordering<Object>> ordering,
      Serializer serializer) {
    Class<?>[] types = NEW_SORTER.getParameterTypes();
    Object[] known = {context, aggregator, partitioner, ordering, serializer};
    Object[] arguments = Arrays.copyOf(known, types.length);
    if (types.length > known.length) {
      arguments[known.length] = Array.newInstance(types[known.length].getComponentType(), 0);
    }
    return (ExternalSorter<Object, Object, Object>) call(() -> NEW_SORTER.newInstance(arguments));
  }

  /** Spark has read the setting before it makes the shuffle manager. */
  static void turnOffLocality() {
    set(
        SparkEnv.get().mapOutputTracker(),
        MapOutputTrackerMaster.class,
        "shuffleLocalityEnabled",
        false);
  }

  /** Spark has no setting for the client that fetches blocks. */
  static void replaceBlockStoreClient(BlockManager blocks, BlockStoreClient client) {
    set(blocks, BlockManager.class, "blockStoreClient", client);
  }

  static Field field(Class<?> owner, String name) {
    Field field = call(() -> owner.getDeclaredField(name));
    field.setAccessible(true);
    return field;
  }

  private static void set(Object target, Class<?> owner, String name, Object value) {
    call(
        () -> {
          field(owner, name).set(target, value);
          return null;
        });
  }

  /** Throws a checked exception where Java allows none, as Spark's Scala code expects. */
  @SuppressWarnings("unchecked")
  static <T extends Throwable> RuntimeException throwUnchecked(Throwable failure) throws T {
    throw (T) failure;
  }

  private static Method method(Class<?> owner, String name) {
    return Arrays.stream(owner.getMethods())
        .filter(method -> method.getName().equals(name))
        .max(Comparator.comparingInt(Method::getParameterCount))
        .orElse(null);
  }

  static <T> T call(Reflection<T> reflection) {
    try {
      return reflection.run();
    } catch (InvocationTargetException e) {
      throw throwUnchecked(e.getCause());
    } catch (ReflectiveOperationException | IllegalArgumentException e) {
      throw new UnsupportedOperationException(
          "Spark " + version() + " differs from the releases that this Dovetail jar knows: " + e,
          e);
    }
  }

  interface Reflection<T> {
    T run() throws ReflectiveOperationException;
  }
}
