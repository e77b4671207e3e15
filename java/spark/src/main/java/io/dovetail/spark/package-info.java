/**
 * Dovetail as Spark's shuffle manager. Users name {@link io.dovetail.spark.DovetailShuffleManager}
 * in their settings, and call nothing here.
 *
 * <p>One jar serves Scala 2.12 and 2.13, so this package uses only those members of Scala and Spark
 * whose descriptors are the same in every supported version. {@code SparkCompat} has the others.
 */
package io.dovetail.spark;
