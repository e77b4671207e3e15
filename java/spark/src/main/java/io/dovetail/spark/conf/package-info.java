/**
 * Settings: the library's, from Spark's and Hadoop's, and those of Spark that Dovetail changes or
 * refuses.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.conf;
