package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.esotericsoftware.kryo.Kryo;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.KryoRegistrator;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.Serializer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

/** Each kind of serializer, below and above the number of partitions at which pairs are sorted. */
public class RddIT {
  private static final int MAPS = 3;
  private static TestSpark spark;

  @BeforeAll
  static void start() {
    spark =
        TestSpark.local(
            ".inline.size",
            "spark.shuffle.sort.bypassMergeThreshold=4",
            "spark.shuffle.spill.numElementsForceSpillThreshold=50");
  }

  @AfterAll
  static void stop() {
    spark.close();
  }

  /** Without a reset after each object, Kryo's output refers back to earlier bytes. */
  public static final class KeepsReferences implements KryoRegistrator {
    @Override
    public void registerClasses(Kryo kryo) {
      kryo.setAutoReset(false);
    }
  }

  private static Serializer serializer(String kind) {
    var conf = spark.context.getConf();
    if (kind.equals("kryo-stateful")) {
      conf.set("spark.kryo.registrator", KeepsReferences.class.getName());
    }
    Serializer serializer =
        kind.equals("java") ? new JavaSerializer(conf) : new KryoSerializer(conf);
    assertEquals(kind.equals("kryo"), serializer.supportsRelocationOfSerializedObjects());
    return serializer;
  }

  private static <K, V> JavaPairRDD<K, V> using(String kind, JavaPairRDD<K, V> shuffled) {
    ((ShuffledRDD<?, ?, ?>) shuffled.rdd()).setSerializer(serializer(kind));
    return shuffled;
  }

  @ParameterizedTest
  @CsvSource({"java,3", "java,7", "kryo,3", "kryo,7", "kryo-stateful,3", "kryo-stateful,7"})
  void pairsReachTheirPartitionAndAreCounted(String kind, int partitions) {
    spark.forgetTasks();
    List<List<Tuple2<Integer, String>>> found =
        using(kind, Numbers.shuffled(spark, MAPS, partitions)).glom().collect();
    Numbers.assertComplete(MAPS, found.stream().flatMap(List::stream).toList());
    for (int partition = 0; partition < partitions; partition++) {
      for (Tuple2<Integer, String> pair : found.get(partition)) {
        assertEquals(partition, pair._1() % partitions);
      }
    }
    long pairs = MAPS * Numbers.PER_MAP;
    assertEquals(pairs, spark.total(task -> task.shuffleWriteMetrics().recordsWritten()));
    assertEquals(pairs, spark.total(task -> task.shuffleReadMetrics().recordsRead()));
    assertEquals(
        spark.total(task -> task.shuffleWriteMetrics().bytesWritten()),
        spark.total(task -> task.shuffleReadMetrics().totalBytesRead()));
  }

  @ParameterizedTest
  @CsvSource({"java,true", "java,false", "kryo,true", "kryo,false", "kryo-stateful,true"})
  void valuesAreCombinedIntoAnotherType(String kind, boolean onMapSide) {
    spark.forgetTasks();
    Map<Integer, Long> lengths =
        Numbers.input(spark, MAPS)
            .mapToPair(pair -> new Tuple2<>(pair._1() % 70, pair._2()))
            .<Long>combineByKey(
                text -> (long) text.length(),
                (sum, text) -> sum + text.length(),
                Long::sum,
                new HashPartitioner(3),
                onMapSide,
                serializer(kind))
            .collectAsMap();
    assertEquals(
        IntStream.range(0, MAPS * Numbers.PER_MAP)
            .boxed()
            .collect(
                Collectors.groupingBy(
                    n -> n % 70, Collectors.summingLong(n -> Numbers.text(n).length()))),
        Map.copyOf(lengths));
    assertEquals(
        MAPS * (onMapSide ? 70 : Numbers.PER_MAP),
        spark.total(task -> task.shuffleWriteMetrics().recordsWritten()));
    assertTrue(spark.total(task -> task.diskBytesSpilled()) > 0);
  }

  @ParameterizedTest
  @ValueSource(strings = {"java", "kryo"})
  void keysAreSorted(String kind) {
    List<Integer> keys =
        using(kind, Numbers.input(spark, MAPS).sortByKey(false, 3)).keys().collect();
    assertEquals(
        IntStream.range(0, MAPS * Numbers.PER_MAP)
            .boxed()
            .sorted(Comparator.reverseOrder())
            .toList(),
        keys);
  }

  @ParameterizedTest
  @ValueSource(strings = {"java", "kryo"})
  void valuesOfAnySizeCrossChunksAndBatches(String kind) {
    JavaPairRDD<Integer, byte[]> input =
        spark
            .context
            .parallelize(IntStream.range(0, 600).boxed().toList(), 2)
            .mapToPair(number -> new Tuple2<>(number, noise(number)));
    long intact =
        using(kind, input.partitionBy(new HashPartitioner(3)))
            .filter(pair -> Arrays.equals(noise(pair._1()), pair._2()))
            .count();
    assertEquals(600, intact);
  }

  private static byte[] noise(int seed) {
    byte[] bytes = new byte[seed % 250 == 7 ? 3 << 20 : seed * 50];
    new Random(seed).nextBytes(bytes);
    return bytes;
  }

  @Test
  void nullKeysAndValuesAndInputsWithoutMapsWork() {
    for (String kind : List.of("java", "kryo")) {
      List<Tuple2<String, String>> pairs = Collections.nCopies(3, new Tuple2<>(null, null));
      JavaPairRDD<String, String> input = spark.context.parallelizePairs(pairs, 5);
      assertEquals(pairs, using(kind, input.partitionBy(new HashPartitioner(2))).collect());
    }
    JavaPairRDD<Object, Object> none = spark.context.emptyRDD().mapToPair(x -> new Tuple2<>(x, x));
    assertFalse(none.groupByKey(2).collect().iterator().hasNext());
  }
}
