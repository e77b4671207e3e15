/**
 * Estimates the sizes that Spark's own shuffle would report, since Spark plans by those.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.sizes;
