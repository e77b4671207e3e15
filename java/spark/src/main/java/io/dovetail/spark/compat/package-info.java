/**
 * Every use of reflection, and every call into Spark's private machinery beyond the interfaces that
 * a shuffle manager implements or is handed. {@link io.dovetail.spark.compat.Linker} links them at
 * start.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.compat;
