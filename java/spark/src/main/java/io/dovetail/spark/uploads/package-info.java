/**
 * Lets uploads go on behind their tasks, and keeps a stage from ending before they have.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.uploads;
