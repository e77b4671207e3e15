package io.dovetail.spark;

/** Damage to merged shuffles, met by executors in other processes. */
class MergedClusterDamageIT extends MergedDamageIT {
  @Override
  TestSpark open() {
    return TestSpark.cluster(2, 1, "spark.sql.adaptive.enabled=false", ".merge=always");
  }
}
