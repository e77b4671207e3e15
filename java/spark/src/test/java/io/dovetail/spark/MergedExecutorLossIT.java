package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.List;
import org.apache.spark.api.java.JavaPairRDD;
import scala.Tuple2;

/** The same kills where maps are merged. Packs that dead executors made still serve. */
class MergedExecutorLossIT extends ExecutorLossIT {
  @Override
  TestSpark open() {
    return TestSpark.cluster(2, 1, "spark.io.encryption.enabled=true", ".merge=always");
  }

  /** Two groups of 16, and a last one of 8. */
  @Override
  int maps() {
    return 40;
  }

  @Override
  void assertNoMapRanTwice(
      JavaPairRDD<Integer, String> shuffled, List<Tuple2<Integer, String>> result) {
    super.assertNoMapRanTwice(shuffled, result);
    List<Path> objects = spark.objects(Numbers.dependency(shuffled).shuffleId());
    assertEquals(3, Packs.among(objects).size());
    Packs.others(objects).forEach(Damage.DELETED::applyTo);
    super.assertNoMapRanTwice(shuffled, shuffled.collect());
  }
}
