package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.dovetail.spark.compat.Reflection;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;
import scala.collection.Seq;

/** A small job whose result is known: each number under a count, once, with its text. */
final class Numbers {
  static final int PER_MAP = 200;

  private Numbers() {}

  static JavaPairRDD<Integer, String> input(TestSpark spark, int maps) {
    return spark
        .context
        .parallelize(Collections.nCopies(maps, 0), maps)
        .mapPartitionsWithIndex(
            (map, unused) -> IntStream.range(map * PER_MAP, (map + 1) * PER_MAP).iterator(), false)
        .mapToPair(number -> new Tuple2<>(number, text(number)));
  }

  static JavaPairRDD<Integer, String> shuffled(TestSpark spark, int maps, int partitions) {
    return input(spark, maps).partitionBy(new HashPartitioner(partitions));
  }

  static String text(int number) {
    return "number " + number;
  }

  static void assertComplete(int maps, List<Tuple2<Integer, String>> pairs) {
    assertEquals(maps * PER_MAP, pairs.size());
    assertEquals(
        IntStream.range(0, maps * PER_MAP).mapToObj(n -> new Tuple2<>(n, text(n))).toList(),
        pairs.stream().sorted((a, b) -> a._1() - b._1()).toList());
  }

  static ShuffleDependency<?, ?, ?> dependency(JavaPairRDD<?, ?> shuffled) {
    // The type of the list differs between Scala versions.
    Object list = TestSpark.io(() -> RDD.class.getMethod("dependencies").invoke(shuffled.rdd()));
    return (ShuffleDependency<?, ?, ?>) ((scala.collection.Iterable<?>) list).iterator().next();
  }

  /** By reflection, since the result's type depends on the version of Scala. */
  static Seq<?> preferredHosts(JavaPairRDD<?, ?> rdd) {
    return (Seq<?>)
        Reflection.call(
            () ->
                SparkContext.class
                    .getMethod("getPreferredLocs", RDD.class, int.class)
                    .invoke(rdd.context(), rdd.rdd(), 0));
  }
}
