package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import scala.Tuple2;

/** A job whose maps are too large for their locations: each number once, with its random bytes. */
final class Noise {
  static final int PER_MAP = 200;

  private Noise() {}

  static JavaPairRDD<Integer, byte[]> input(TestSpark spark, int maps) {
    return Numbers.input(spark, maps).mapToPair(pair -> new Tuple2<>(pair._1(), of(pair._1())));
  }

  static JavaPairRDD<Integer, byte[]> shuffled(TestSpark spark, int maps, int partitions) {
    return input(spark, maps).partitionBy(new HashPartitioner(partitions));
  }

  static byte[] of(int number) {
    byte[] bytes = new byte[500];
    new Random(number).nextBytes(bytes);
    return bytes;
  }

  static void assertComplete(int maps, JavaPairRDD<Integer, byte[]> shuffled) {
    assertComplete(maps, shuffled.collect());
  }

  static void assertComplete(int maps, List<Tuple2<Integer, byte[]>> pairs) {
    assertEquals(
        IntStream.range(0, maps * PER_MAP).boxed().toList(),
        pairs.stream().map(Tuple2::_1).sorted().toList());
    assertTrue(pairs.stream().allMatch(pair -> Arrays.equals(of(pair._1()), pair._2())));
  }
}
