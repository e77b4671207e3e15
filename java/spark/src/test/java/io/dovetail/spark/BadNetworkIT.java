package io.dovetail.spark;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.testing.Proxy;
import io.dovetail.testing.Spoiler;
import io.dovetail.testing.Spoiler.Fault;
import io.dovetail.testing.Spoiler.Spoilt;
import io.dovetail.testing.TestStore;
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
    Spoiler spoiler = new Spoiler();
    try (Proxy proxy = new Proxy(store)) {
      proxy.setSpoiler(spoiler);
      List<String> settings =
          new ArrayList<>(
              List.of(
                  "spark.task.maxFailures=1",
                  "spark.stage.maxAttempts=1",
                  "spark.stage.maxConsecutiveAttempts=1",
                  // No codec is left to notice damage that a checksum misses.
                  "spark.shuffle.compress=false",
                  ".upload.part-size=5MiB"));
      store.settingsThrough(proxy).forEach((name, value) -> settings.add("." + name + "=" + value));
      try (TestSpark spark = TestSpark.local(settings.toArray(String[]::new))) {
        MixedJob.assertPasses(spark, store, 50, 3);
      }
      List<Spoilt> spoilt = spoiler.spoilt();
      System.out.printf(
          "%s: spoilt %d of %d requests: %s%n",
          store,
          spoilt.size(),
          spoiler.requests(),
          spoilt.stream().collect(groupingBy(Spoilt::kind, TreeMap::new, counting())));
      assertTrue(spoilt.size() * 10 >= spoiler.requests());
      assertEquals(Set.of(Fault.values()), spoilt.stream().map(Spoilt::fault).collect(toSet()));
    }
  }
}
