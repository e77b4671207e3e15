package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.spark.compat.MapOutputTable;
import java.util.List;
import org.apache.spark.api.java.JavaPairRDD;
import org.junit.jupiter.api.Test;

/** Links every part of the plugin against one Spark version. */
class SmokeIT {
  @Test
  void sqlAndRddJobsRunSurviveDamageAndCleanUp() {
    try (TestSpark spark =
        TestSpark.local(
            "spark.ui.enabled=true",
            "spark.ui.port=0",
            "spark.io.encryption.enabled=true",
            "spark.memory.offHeap.enabled=true",
            "spark.memory.offHeap.size=256m",
            "spark.stage.maxConsecutiveAttempts=2",
            "spark.sql.shuffle.orderIndependentChecksum.enabled=true",
            ".s3.endpoint=http://127.0.0.1:1",
            ".s3.access-key=unused",
            ".s3.secret-key=unused")) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 4, 2);
      Numbers.assertComplete(4, shuffled.collect());
      new MapOutputTable().turnOffLocality();
      assertTrue(Numbers.preferredHosts(shuffled).isEmpty());
      Damage.DELETED.applyTo(spark.objects().get(0));
      Numbers.assertComplete(4, shuffled.collect());
      assertEquals(5, spark.finishedMaps());

      JavaPairRDD<Integer, String> corrupt = Numbers.shuffled(spark, 4, 2);
      corrupt.count();
      spark.objects(1).forEach(Damage.FLIPPED::applyTo);
      Numbers.assertComplete(4, corrupt.reduceByKey((a, b) -> a + b, 3).sortByKey().collect());
      spark.context.sc().cleaner().get().doCleanupShuffle(1, true);
      assertEquals(List.of(), spark.objects(1));

      String query =
          "select id % 2 as odd, sum(id) from range(0, 1000, 1, 3) group by 1 order by 1";
      assertEquals("[[0,249500], [1,250000]]", spark.sql().sql(query).collectAsList().toString());
      assertTrue(Tab.of(spark.context.sc().uiWebUrl().get()).figure("0", "PUT") >= 4);
      spark.stop();
      assertEquals(List.of(), spark.objects());
    }
  }

  @Test
  void executorsReadLocationsAndEachOthersCopies() {
    try (TestSpark spark =
        TestSpark.cluster(
            2,
            1,
            ".inline.size",
            ".cache.size",
            ".cost.latency=30ms",
            "spark.authenticate=true",
            "spark.authenticate.secret=of this test")) {
      spark.awaitExecutors(2);
      Numbers.assertComplete(2, Numbers.shuffled(spark, 2, 2).collect());
      assertEquals(List.of(), spark.objects());
      var shuffled = Noise.shuffled(spark, 4, 4);
      Noise.assertComplete(4, shuffled);
      spark.objects().forEach(Damage.DELETED::applyTo);
      Noise.assertComplete(4, shuffled);
      assertEquals(2 + 4, spark.finishedMaps());
      assertTrue(spark.executorsCounter("bytes.peers") > 0);
    }
  }
}
