/**
 * Merges the outputs that must be read from the store into packs: the driver hands out the work,
 * and their readers do it.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.merge;
