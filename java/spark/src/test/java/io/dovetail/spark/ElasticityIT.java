package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import java.util.List;
import org.apache.spark.ExecutorAllocationClient;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.scheduler.ExecutorDecommissionInfo;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scala.Option;

/** Executors that Spark itself sends away take no map output with them. */
class ElasticityIT {
  private static void assertReadWithoutRerun(TestSpark spark, JavaPairRDD<Integer, String> pairs) {
    Numbers.assertComplete(4, pairs.collect());
    assertEquals(4, spark.finishedMaps());
    assertEquals(List.of(), spark.fetchFailures());
  }

  @ParameterizedTest
  @CsvSource({"auto, 0", "always, 1"})
  void dynamicAllocationReleasesEveryIdleExecutorWithNoShuffleService(String merge, int packs) {
    try (TestSpark spark =
        TestSpark.cluster(
            1,
            1,
            ".merge=" + merge,
            "spark.dynamicAllocation.enabled=true",
            "spark.dynamicAllocation.executorIdleTimeout=2s")) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 4, 2);
      shuffled.count();
      Await.until("the idle executor has left", () -> TestSpark.executors().isEmpty());
      assertEquals(packs, Packs.among(spark.objects()).size());
      assertReadWithoutRerun(spark, shuffled);
    }
  }

  @Test
  void decommissioningAnExecutorAndItsHostRerunsNothing() {
    try (TestSpark spark =
        TestSpark.cluster(
            1,
            1,
            "spark.decommission.enabled=true",
            "spark.storage.decommission.enabled=true",
            "spark.storage.decommission.shuffleBlocks.enabled=true",
            "spark.storage.decommission.replicationReattemptInterval=200ms")) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 4, 2);
      shuffled.count();
      ProcessHandle executor = TestSpark.executors().get(0);
      ExecutorDecommissionInfo why =
          new ExecutorDecommissionInfo("a test", Option.apply("127.0.0.1"));
      assertTrue(
          ((ExecutorAllocationClient) spark.context.sc().schedulerBackend())
              .decommissionExecutor("0", why, false, false));
      Await.until("the executor has left", () -> !executor.isAlive());
      assertReadWithoutRerun(spark, shuffled);
    }
  }
}
