/**
 * Spark's writer and reader of pairs, and the formats that turn pairs into records.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.records;
