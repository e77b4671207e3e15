/**
 * Merges map outputs into packs: the driver hands out the work, and map tasks do it.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.merge;
