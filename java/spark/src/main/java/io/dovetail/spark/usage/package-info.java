/**
 * Counts what each stage asks of the store, for the UI and the event log.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.usage;
