/**
 * The life of an application's shuffles on the driver, from registering to deleting.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.driver;
