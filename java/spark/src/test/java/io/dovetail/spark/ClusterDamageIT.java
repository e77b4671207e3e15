package io.dovetail.spark;

/** The same damage, met by executors in other processes. */
class ClusterDamageIT extends DamageIT {
  @Override
  TestSpark open() {
    return TestSpark.cluster(2, 1, "spark.sql.adaptive.enabled=false");
  }
}
