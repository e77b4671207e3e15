/**
 * Finds on the driver which outputs must be made again, once a task has met a damaged one.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.damage;
