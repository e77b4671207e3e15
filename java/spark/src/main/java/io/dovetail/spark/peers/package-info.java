/**
 * Serves an executor's copies to the others, and fetches theirs.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.peers;
