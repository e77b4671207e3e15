package io.dovetail.spark;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.spark.SpoilingProxy.Fault;
import io.dovetail.spark.SpoilingProxy.Spoilt;
import io.dovetail.testing.TestStore;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeMap;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Dovetail's own retries carry a job over a bad network: Spark's are off. */
class BadNetworkIT {
  @ParameterizedTest
  @EnumSource(names = {"S3", "AZURE"})
  void oneSpoiltRequestInTenFailsNoTaskAndLeavesNothing(TestStore store) throws Exception {
    int port = URI.create(store.variable("ENDPOINT")).getPort();
    try (SpoilingProxy proxy = new SpoilingProxy(port)) {
      List<String> settings =
          new ArrayList<>(
              List.of(
                  "spark.task.maxFailures=1",
                  "spark.stage.maxAttempts=1",
                  "spark.stage.maxConsecutiveAttempts=1",
                  // No codec is left to notice damage that a checksum misses.
                  "spark.shuffle.compress=false",
                  ".upload.part-size=5MiB",
                  ".root=" + store.root()));
      store
          .settings()
          .forEach(
              (name, value) ->
                  settings.add("." + name + "=" + value.replace(":" + port, ":" + proxy.port())));
      try (TestSpark spark = TestSpark.local(settings.toArray(String[]::new))) {
        MixedJob.assertPasses(spark, store, 50, 3);
      }
      List<Spoilt> spoilt = proxy.spoilt();
      System.out.printf(
          "%s: spoilt %d of %d requests: %s%n",
          store,
          spoilt.size(),
          proxy.requests(),
          spoilt.stream().collect(groupingBy(Spoilt::kind, TreeMap::new, counting())));
      assertTrue(spoilt.size() * 10 >= proxy.requests());
      assertEquals(Set.of(Fault.values()), spoilt.stream().map(Spoilt::fault).collect(toSet()));
    }
  }
}
