package io.dovetail.spark.compat;

import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.util.Arrays;
import java.util.function.ObjIntConsumer;
import org.apache.spark.Aggregator;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.Product2;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.math.Ordering;

/** Spark's sorter, which combines and sorts pairs within Spark's memory, and spills if need be. */
public final class Sorter {
  private static final Class<?>[] PARAMETERS = {
    TaskContext.class, Option.class, Option.class, Option.class, Serializer.class
  };
  private static final Constructor<?> NEW_SORTER =
      Arrays.stream(ExternalSorter.class.getConstructors())
          .filter(Sorter::isKnown)
          .findAny()
          .orElseThrow(
              () ->
                  new NoSuchMethodError(
                      "a known constructor of " + ExternalSorter.class.getName()));

  private Sorter() {}

  /** Spark 4.1 added an array of row checksums. */
  private static boolean isKnown(Constructor<?> constructor) {
    Class<?>[] types = constructor.getParameterTypes();
    return Arrays.equals(Arrays.copyOf(types, PARAMETERS.length), PARAMETERS)
        && (types.length == PARAMETERS.length
            || types.length == PARAMETERS.length + 1 && types[PARAMETERS.length].isArray());
  }

  /** In the order of the shuffle's keys. */
  public static Iterator<Product2<Object, Object>> sort(
      ShuffleDependency<Object, Object, Object> dependency,
      Iterator<Product2<Object, Object>> pairs,
      TaskContext task) {
    return open(
            task, Option.empty(), Option.empty(), dependency.keyOrdering(), dependency.serializer())
        .insertAllAndUpdateMetrics(pairs);
  }

  /** Hands over one partition after another, combined if the shuffle asks that of its maps. */
  public static void group(
      ShuffleDependency<Object, Object, Object> dependency,
      Iterator<Product2<Object, Object>> pairs,
      TaskContext task,
      ObjIntConsumer<Iterator<Product2<Object, Object>>> consumer) {
    ExternalSorter<Object, Object, Object> sorter =
        open(
            task,
            dependency.mapSideCombine() ? dependency.aggregator() : Option.empty(),
            Option.apply(dependency.partitioner()),
            Option.empty(),
            dependency.serializer());
    try {
      sorter.insertAll(pairs);
      Iterator<Tuple2<Object, Iterator<Product2<Object, Object>>>> groups =
          sorter.partitionedIterator();
      while (groups.hasNext()) {
        Tuple2<Object, Iterator<Product2<Object, Object>>> group = groups.next();
        consumer.accept(group._2(), (Integer) group._1());
      }
      Tasks.countSpill(task, sorter.memoryBytesSpilled(), sorter.diskBytesSpilled());
      Tasks.countPeakMemory(task, sorter.peakMemoryUsedBytes());
    } finally {
      sorter.stop();
    }
  }

  @SuppressWarnings("unchecked")
  private static ExternalSorter<Object, Object, Object> open(
      TaskContext task,
      Option<Aggregator<Object, Object, Object>> aggregator,
      Option<Partitioner> partitioner,
      Option<Ordering<Object>> ordering,
      Serializer serializer) {
    Class<?>[] types = NEW_SORTER.getParameterTypes();
    Object[] known = {task, aggregator, partitioner, ordering, serializer};
    Object[] arguments = Arrays.copyOf(known, types.length);
    if (types.length > known.length) {
      arguments[known.length] = Array.newInstance(types[known.length].getComponentType(), 0);
    }
    return (ExternalSorter<Object, Object, Object>)
        Reflection.call(() -> NEW_SORTER.newInstance(arguments));
  }
}
