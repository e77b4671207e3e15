package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.Test;

/** The same damage, met by executors in other processes. */
class ClusterDamageIT extends DamageIT {
  @Override
  TestSpark open() {
    return TestSpark.cluster(2, 1, "spark.sql.adaptive.enabled=false");
  }

  @Test
  void aReducerPrefersNoHost() {
    assertTrue(Numbers.preferredHosts(written(2)).isEmpty());
  }
}
