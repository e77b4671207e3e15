package io.dovetail.clusters;

import java.util.Arrays;
import java.util.BitSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;
import scala.collection.Seq;
import scala.concurrent.Await;
import scala.concurrent.duration.Duration;

/**
 * One shuffle of numbered rows, whose reducers know every byte that they should get.
 *
 * <p>Its options are {@code maps}, {@code reducers}, {@code rows} for each map, {@code bytes} for
 * each row, and {@code mapMillis} and {@code reduceMillis}, for which each task first sleeps. By
 * default a map writes 1 MB, which is too much to travel in its location.
 */
final class CheckedShuffle {
  private final JavaSparkContext spark;
  private final TaskCounts counts;
  private final JavaPairRDD<Integer, byte[]> shuffled;
  private final ShuffleDependency<?, ?, ?> dependency;
  private final long seed = new SplittableRandom().nextLong();
  private final int total;
  private final int bytes;

  CheckedShuffle(JavaSparkContext spark, Map<String, String> options) throws Exception {
    this.spark = spark;
    int maps = number(options, "maps", 8);
    int rows = number(options, "rows", 1000);
    int millis = number(options, "mapMillis", 0);
    int bytes = this.bytes = number(options, "bytes", 1000);
    long seed = this.seed;
    total = maps * rows;
    shuffled =
        spark
            .parallelize(IntStream.range(0, maps).boxed().toList(), maps)
            .flatMapToPair(
                map -> {
                  Thread.sleep(millis);
                  return IntStream.range(map * rows, (map + 1) * rows)
                      .mapToObj(row -> new Tuple2<>(row, value(seed, row, bytes)))
                      .iterator();
                })
            .partitionBy(new HashPartitioner(number(options, "reducers", 8)));
    // The method's return type differs between Scala's versions.
    Seq<?> dependencies = (Seq<?>) RDD.class.getMethod("dependencies").invoke(shuffled.rdd());
    dependency = (ShuffleDependency<?, ?, ?>) dependencies.head();
    if (!dependency.shuffleHandle().getClass().getName().startsWith("io.dovetail.")) {
      throw new IllegalStateException("This shuffle does not go through Dovetail");
    }
    counts = new TaskCounts();
    spark.sc().addSparkListener(counts);
  }

  Map<String, Object> map() throws Exception {
    Await.result(spark.sc().submitMapStage(dependency), Duration.Inf());
    return outcome();
  }

  /** Fails unless each row came once, to its own reducer, with its own bytes. */
  Map<String, Object> reduce(Map<String, String> options) throws Exception {
    int millis = number(options, "reduceMillis", 0);
    int reducers = shuffled.getNumPartitions();
    int bytes = this.bytes;
    long seed = this.seed;
    List<Tally> tallies =
        shuffled
            .mapPartitions(
                rows -> {
                  Thread.sleep(millis);
                  return List.of(tally(rows, reducers, seed, bytes)).iterator();
                })
            .collect();
    BitSet right = new BitSet();
    tallies.forEach(tally -> right.or(tally.right()));
    long rows = tallies.stream().mapToLong(Tally::rows).sum();
    if (rows != total || right.get(0, total).cardinality() != total) {
      throw new IllegalStateException(
          "WRONG ROWS: " + rows + " came for " + total + ", and " + right.cardinality() + " match");
    }
    Map<String, Object> outcome = outcome();
    outcome.put("rows", rows);
    return outcome;
  }

  void drop() {
    spark.sc().removeSparkListener(counts);
    shuffled.rdd().cleanShuffleDependencies(false);
  }

  /** A reducer reports, and does not throw, since Spark's retry would hide a wrong row. */
  private record Tally(long rows, BitSet right) implements java.io.Serializable {}

  private static Tally tally(
      Iterator<Tuple2<Integer, byte[]>> rows, int reducers, long seed, int bytes) {
    BitSet right = new BitSet();
    long count = 0;
    for (; rows.hasNext(); count++) {
      Tuple2<Integer, byte[]> row = rows.next();
      if (row._1() % reducers == TaskContext.getPartitionId()
          && Arrays.equals(row._2(), value(seed, row._1(), bytes))) {
        right.set(row._1());
      }
    }
    return new Tally(count, right);
  }

  private static byte[] value(long seed, int row, int bytes) {
    byte[] value = new byte[bytes];
    new SplittableRandom(seed + row).nextBytes(value);
    return value;
  }

  private Map<String, Object> outcome() throws Exception {
    spark.sc().listenerBus().waitUntilEmpty(120_000);
    return counts.snapshot();
  }

  private static int number(Map<String, String> options, String name, int otherwise) {
    return options.containsKey(name) ? Integer.parseInt(options.get(name)) : otherwise;
  }
}
