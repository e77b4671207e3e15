package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.Client;
import io.dovetail.spark.conf.ClientSettings;
import java.io.File;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import org.apache.spark.resource.ExecutorResourceRequests;
import org.apache.spark.resource.ResourceProfileBuilder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scala.Option;

/** The default budget is what the container has left. */
class ContainerMemoryIT {
  /** The limits come from the overhead, less about 260 MiB that a JVM with 2 GiB of heap takes. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "yarn | memory=2g cores=4 | 64 | 100 | 4",
        "yarn | memory=2g cores=64 | 72 | 72 | 64",
        "yarn | memory=4g cores=4 | 32 | 56 | 4",
        "yarn | memory=2g cores=8 | 48 | 64 | 8",
        "yarn | memory=8g cores=32 | 100 | 128 | 32",
        "yarn | memory=20g cores=8 | 500 | 600 | 8",
        "yarn | memory=128g cores=64 | 3000 | 4000 | 64",
        "yarn | memory=2g memoryOverhead=4g | 64 | 100 | 1",
        "yarn | memory=2g memoryOverheadFactor=2 | 64 | 100 | 1",
        "yarn | memory=2g minMemoryOverhead=4g | 64 | 100 | 1",
        "yarn | memory=2g pyspark.memory=4g | 64 | 100 | 1",
        "yarn | memory=2g spark.memory.offHeap.enabled=true spark.memory.offHeap.size=4g | 64 | 100 | 1",
        "yarn | memory=20g memoryOverhead=1100 | 64 | 100 | 1",
        "yarn | memory=20g memoryOverheadFactor=0.05 | 32 | 32 | 1",
        "yarn | memory=20g spark.kubernetes.memoryOverheadFactor=0.05 | 500 | 600 | 1",
        "k8s://x | memory=20g spark.kubernetes.memoryOverheadFactor=0.05 | 32 | 32 | 1",
        "k8s://x | memory=2g spark.kubernetes.memoryOverheadFactor=0.4 | 64 | 100 | 1",
        "local[6] | spark.driver.memory=20g | 500 | 600 | 6",
      })
  void theBudgetFitsBesideTheJvm(String master, String given, int least, int most, String tasks) {
    SparkConf conf = new SparkConf(false).setMaster(master);
    conf.set(ClientSettings.PREFIX + "root", "/shuffle");
    for (String setting : given.split(" ")) {
      String[] parts = setting.split("=");
      conf.set(parts[0].startsWith("spark.") ? parts[0] : "spark.executor." + parts[0], parts[1]);
    }
    File[] localDirs = {new File("/a")};
    Map<String, String> settings =
        Client.resolve(ClientSettings.from(conf, localDirs, Option.empty(), Configuration::new));
    int budget = Integer.parseInt(settings.get("memory").replace("MiB", ""));
    assertTrue(least <= budget && budget <= most, budget + " MiB");
    assertEquals(tasks, settings.get("memory.tasks"));
  }

  /** Spark gives such an executor 384 MiB, of which a JVM with that heap leaves next to nothing. */
  @Test
  void aProfileWithALargerHeapHasOnlyTheDefaultProfilesOverhead() {
    try (TestSpark spark =
        TestSpark.clusterOf(
            "local-cluster[1,1,8192]",
            "spark.dynamicAllocation.enabled=true",
            "spark.dynamicAllocation.initialExecutors=0")) {
      ResourceProfileBuilder profile = new ResourceProfileBuilder();
      profile.require(new ExecutorResourceRequests().memory("8g").cores(1));
      List<Long> budgets =
          spark
              .context
              .parallelize(List.of(0), 1)
              .map(any -> TestSpark.counter("memory.budget"))
              .withResources(profile.build())
              .collect();
      assertEquals(List.of(32L << 20), budgets);
    }
  }
}
