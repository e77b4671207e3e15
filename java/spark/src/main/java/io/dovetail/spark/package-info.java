/**
 * Dovetail as Spark's shuffle manager. Users name {@link io.dovetail.spark.DovetailShuffleManager}
 * in their settings, and call nothing here. This package has only the classes whose names stand in
 * settings and event logs.
 *
 * <p>The packages below it are internal. Each imports only those before it: {@code compat}, {@code
 * conf}, {@code usage}, {@code merge}, {@code damage}, {@code sizes}, {@code peers}, {@code
 * uploads}, {@code task}, {@code records}, {@code direct}, {@code driver}.
 *
 * <p>One jar serves Scala 2.12 and 2.13, so it calls only those members of Scala and Spark whose
 * descriptors are the same in every supported version. {@code compat} reaches the others by
 * reflection.
 */
package io.dovetail.spark;
