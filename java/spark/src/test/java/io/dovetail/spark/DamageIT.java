package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.Serializable;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.FetchFailed;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import scala.Tuple2;
import scala.runtime.AbstractFunction1;

/** Damaged objects, with Spark's default of four attempts for a stage. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class DamageIT {
  private static final int MAPS = 40;
  private TestSpark spark;

  TestSpark open() {
    return TestSpark.local("spark.sql.adaptive.enabled=false");
  }

  @BeforeAll
  void start() {
    spark = open();
  }

  @AfterAll
  void stop() {
    spark.close();
  }

  JavaPairRDD<Integer, String> written(int maps) {
    JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, maps, 4);
    shuffled.count();
    spark.forgetTasks();
    return shuffled;
  }

  private List<Path> objects(JavaPairRDD<?, ?> shuffled) {
    return exposed(spark.objects(Numbers.dependency(shuffled).shuffleId()));
  }

  /** The maps' objects among these, once nothing else can serve their records. */
  List<Path> exposed(List<Path> objects) {
    return objects;
  }

  @ParameterizedTest
  @EnumSource
  void oneObjectRerunsItsMapAlone(Damage damage) {
    JavaPairRDD<Integer, String> bystander = written(2);
    JavaPairRDD<Integer, String> shuffled = written(8);
    Path object = objects(shuffled).get(5);
    damage.applyTo(object);

    Numbers.assertComplete(8, shuffled.collect());
    Numbers.assertComplete(2, bystander.collect());
    assertEquals(1, spark.finishedMaps());
    FetchFailed failure =
        spark.fetchFailures().stream().filter(f -> f.mapIndex() >= 0).findFirst().orElseThrow();
    assertEquals(Damage.mapOf(object), failure.mapIndex());
    assertTrue(failure.message().contains(object.getFileName().toString()), failure.message());
    assertTrue(failure.bmAddress().toString().length() < 100, "the location is not printed");
  }

  @ParameterizedTest
  @EnumSource
  void sqlRowsAreNeverReadShort(Damage damage) {
    List<Path> before = spark.objects();
    JavaRDD<Long> ids =
        spark.sql().range(0, 40_000, 1, 4).repartition(3, functions.col("id")).javaRDD();
    ids.count();
    spark.forgetTasks();
    damage.applyTo(
        exposed(spark.objects().stream().filter(o -> !before.contains(o)).toList()).get(0));

    assertEquals(40_000L * 39_999 / 2, ids.reduce(Long::sum));
    assertEquals(1, spark.finishedMaps());
  }

  @ParameterizedTest
  @EnumSource
  void allFortyObjectsAreReplaced(Damage damage) {
    JavaPairRDD<Integer, String> shuffled = written(MAPS);
    assertEquals(MAPS, objects(shuffled).size());
    objects(shuffled).forEach(damage::applyTo);

    Numbers.assertComplete(MAPS, shuffled.collect());
    if (damage != Damage.FLIPPED) {
      assertEquals(MAPS, spark.finishedMaps());
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"FLIPPED", "DELETED"})
  void aStageSurvivesDamageToAllOfItsFiveInputs(Damage damage) {
    JavaPairRDD<Integer, String> union = null;
    for (int i = 0; i < 5; i++) {
      JavaPairRDD<Integer, String> input = written(4);
      objects(input).forEach(damage::applyTo);
      union = union == null ? input : union.union(input);
    }
    assertEquals(5 * 4 * Numbers.PER_MAP, union.count());
  }

  @Test
  void aBarrierShuffleBesideALostOneRerunsWhole() {
    JavaRDD<Tuple2<Integer, String>> inStep =
        Numbers.input(spark, 2)
            .rdd()
            .barrier()
            .mapPartitions(new Unchanged<>(), false, Numbers.input(spark, 2).classTag())
            .toJavaRDD();
    JavaPairRDD<Integer, String> barrier =
        JavaPairRDD.fromJavaRDD(inStep).partitionBy(new HashPartitioner(3));
    barrier.count();
    JavaPairRDD<Integer, String> plain = written(4);
    objects(plain).forEach(Damage.DELETED::applyTo);
    Damage.DELETED.applyTo(objects(barrier).get(0));

    assertEquals(6 * Numbers.PER_MAP, plain.union(barrier).count());
    assertEquals(4 + 2, spark.finishedMaps());
  }

  static final class Unchanged<T> extends AbstractFunction1<T, T> implements Serializable {
    private static final long serialVersionUID = 1;

    @Override
    public T apply(T input) {
      return input;
    }
  }

  @Test
  void aFewLostObjectsRerunJustTheirMaps() {
    JavaPairRDD<Integer, String> shuffled = written(12);
    objects(shuffled).subList(0, 6).forEach(Damage.DELETED::applyTo);

    Numbers.assertComplete(12, shuffled.collect());
    assertEquals(6, spark.finishedMaps());
  }
}
