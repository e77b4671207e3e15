package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.HashPartitioner;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.executor.TempShuffleReadMetrics;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.shuffle.MetadataFetchFailedException;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriter;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import scala.Function1;
import scala.Product2;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.collection.JavaConverters;
import scala.reflect.ClassTag$;

/** Readers see exactly the attempts that Spark's scheduler chose. */
class AttemptsIT {
  private static TestSpark spark;

  @BeforeAll
  static void start() {
    spark = TestSpark.local();
  }

  @AfterAll
  static void stop() {
    spark.close();
  }

  /** Four maps, whose pairs carry the id of the task that wrote them. */
  private static JavaPairRDD<Integer, Long> stamped() {
    return Numbers.input(spark, 4)
        .mapValues(text -> TaskContext.get().taskAttemptId())
        .partitionBy(new HashPartitioner(8));
  }

  private static Set<Long> writersOfMapTwo(List<? extends Product2<Integer, Long>> pairs) {
    assertEquals(4 * Numbers.PER_MAP, pairs.size());
    return pairs.stream()
        .filter(pair -> pair._1() / Numbers.PER_MAP == 2)
        .map(Product2::_2)
        .collect(Collectors.toSet());
  }

  /** Finishes another attempt of map 2, as a speculative task that loses does. */
  private static MapStatus rivalOfMapTwo(ShuffleHandle handle) {
    return Numbers.input(spark, 4)
        .glom()
        .filter(pairs -> TaskContext.getPartitionId() == 2)
        .map(
            pairs -> {
              TaskContext task = TaskContext.get();
              ShuffleWriter<Integer, Long> writer =
                  SparkEnv.get()
                      .shuffleManager()
                      .getWriter(
                          handle,
                          task.taskAttemptId(),
                          task,
                          task.taskMetrics().shuffleWriteMetrics());
              List<Product2<Integer, Long>> stamped = new ArrayList<>();
              pairs.forEach(pair -> stamped.add(new Tuple2<>(pair._1(), task.taskAttemptId())));
              writer.write(JavaConverters.asScalaIterator(stamped.iterator()));
              return writer.stop(true).get();
            })
        .collect()
        .get(0);
  }

  private static ShuffleReader<Integer, Long> reader(ShuffleHandle handle) {
    return SparkEnv.get()
        .shuffleManager()
        .getReader(
            handle, 0, Integer.MAX_VALUE, 0, 8, TaskContext.get(), new TempShuffleReadMetrics());
  }

  private static Set<Long> writersOfMapTwo(ShuffleReader<Integer, Long> reader) {
    List<Product2<Integer, Long>> pairs = new ArrayList<>();
    JavaConverters.asJavaIterator(reader.read()).forEachRemaining(pairs::add);
    return writersOfMapTwo(pairs);
  }

  @Test
  void aLoserThatFinishesLastIsNeverReadAndIsDeleted() {
    JavaPairRDD<Integer, Long> shuffled = stamped();
    Set<Long> winner = writersOfMapTwo(shuffled.collect());
    ShuffleHandle handle = Numbers.dependency(shuffled).shuffleHandle();
    rivalOfMapTwo(handle);

    assertEquals(5, spark.objects(handle.shuffleId()).size());
    assertEquals(1, winner.size());
    assertEquals(winner, writersOfMapTwo(shuffled.collect()));
    spark.context.sc().cleaner().get().doCleanupShuffle(handle.shuffleId(), true);
    assertEquals(List.of(), spark.objects(handle.shuffleId()));
  }

  @Test
  void twoReadersOnOneExecutorEachKeepTheAttemptTheyWereGiven() {
    JavaPairRDD<Integer, Long> shuffled = stamped();
    Set<Long> first = writersOfMapTwo(shuffled.collect());
    ShuffleHandle handle = Numbers.dependency(shuffled).shuffleHandle();
    MapStatus rival = rivalOfMapTwo(handle);

    List<Set<Long>> seen =
        spark
            .context
            .parallelize(List.of(0), 1)
            .flatMap(
                unused -> {
                  ShuffleReader<Integer, Long> early = reader(handle);
                  // The method's result type differs between Spark versions.
                  MapOutputTrackerMaster.class
                      .getMethod("registerMapOutput", int.class, int.class, MapStatus.class)
                      .invoke(SparkEnv.get().mapOutputTracker(), handle.shuffleId(), 2, rival);
                  return List.of(
                          writersOfMapTwo(reader(handle)),
                          writersOfMapTwo(early),
                          writersOfMapTwo(reader(handle)))
                      .iterator();
                })
            .collect();
    assertNotEquals(first, seen.get(0));
    assertEquals(List.of(seen.get(0), first, seen.get(0)), seen);
  }

  @Test
  void aReleasedShuffleDoesNotReadAsEmpty() {
    JavaPairRDD<Integer, Long> shuffled = stamped();
    shuffled.count();
    ShuffleHandle handle = Numbers.dependency(shuffled).shuffleHandle();
    spark.context.sc().cleaner().get().doCleanupShuffle(handle.shuffleId(), true);
    assertThrows(MetadataFetchFailedException.class, () -> reader(handle));
  }

  /**
   * Sends each number to a random partition. The second task fails once the first has committed.
   */
  private record FailsOnce()
      implements Function1<Iterator<Integer>, Iterator<Tuple2<Integer, Integer>>>, Serializable {
    @Override
    public Iterator<Tuple2<Integer, Integer>> apply(Iterator<Integer> numbers) {
      BarrierTaskContext task = BarrierTaskContext.get();
      if (task.stageAttemptNumber() == 0 && task.partitionId() == 1) {
        Await.until("the other map has committed", () -> spark.finishedMaps() > 0);
        throw new IllegalStateException("a failure that the test wants");
      }
      List<Tuple2<Integer, Integer>> pairs = new ArrayList<>();
      while (numbers.hasNext()) {
        int stamp = numbers.next() * 10 + task.stageAttemptNumber();
        pairs.add(new Tuple2<>(ThreadLocalRandom.current().nextInt(), stamp));
      }
      return JavaConverters.asScalaIterator(pairs.iterator());
    }
  }

  @Test
  void onlyTheLastAttemptOfABarrierStageIsRead() {
    spark.forgetTasks();
    JavaRDD<Tuple2<Integer, Integer>> random =
        spark
            .context
            .parallelize(IntStream.range(0, 500).boxed().toList(), 2)
            .rdd()
            .barrier()
            .<Tuple2<Integer, Integer>>mapPartitions(
                new FailsOnce(), false, ClassTag$.MODULE$.apply(Tuple2.class))
            .toJavaRDD();
    List<Integer> stamps =
        JavaPairRDD.fromJavaRDD(random).partitionBy(new HashPartitioner(3)).values().collect();
    assertEquals(
        IntStream.range(0, 500).map(number -> number * 10 + 1).boxed().toList(),
        stamps.stream().sorted().toList());
    assertEquals(3, spark.finishedMaps());
  }

  @Test
  void anIndeterminateStageThatRerunsLosesAndDoublesNothing() {
    JavaPairRDD<Integer, String> first = Numbers.shuffled(spark, 2, 4);
    int roundRobin = Numbers.dependency(first).shuffleId() + 1;
    String root = spark.root.toString();
    spark.forgetTasks();
    List<Tuple2<Integer, String>> pairs =
        first
            .mapPartitionsToPair(
                input -> {
                  List<Tuple2<Integer, String>> mixed = new ArrayList<>();
                  input.forEachRemaining(mixed::add);
                  Collections.shuffle(mixed);
                  return mixed.iterator();
                })
            .repartition(8)
            .mapPartitionsToPair(
                input -> {
                  TaskContext task = TaskContext.get();
                  if (task.partitionId() == 3 && task.stageAttemptNumber() == 0) {
                    Damage.DELETED.applyTo(
                        TestSpark.objectsUnder(Path.of(root), roundRobin).get(0));
                  }
                  return input;
                })
            .partitionBy(new HashPartitioner(2))
            .collect();
    Numbers.assertComplete(2, pairs);
    assertTrue(spark.fetchFailures().size() > 0);
  }
}
