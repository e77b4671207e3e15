package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Await;
import io.dovetail.testing.Proxy;
import io.dovetail.testing.TestStore;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Every request of an application, from its start to its clean-up, as a proxy counts them. */
class MergeRequestsIT {
  @ParameterizedTest
  @ValueSource(strings = {".read.share", ".read.share=false"})
  void smallBlocksTakeUnderATwentiethOfARequestEach(String setting) throws Exception {
    try (Proxy proxy = new Proxy(TestStore.S3)) {
      try (TestSpark spark = TestSpark.cluster(2, 1, S3Settings.ofMinioBehind(proxy, setting))) {
        Await.until(
            "both executors are up",
            () -> spark.context.sc().getExecutorMemoryStatus().size() == 3);
        Repartition.SMALL_BLOCKS.run(spark);
      }
      List<Proxy.Request> requests = proxy.takeRequests();
      System.out.println(setting + ": " + MergeBenchmark.describe(requests));
      assertTrue(requests.size() <= 400 * 400 / 20, requests.size() + " requests");
    }
  }
}
