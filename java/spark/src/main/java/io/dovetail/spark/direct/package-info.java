/**
 * Serves readers that fetch blocks without asking the shuffle manager, as Delta Lake's does.
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.direct;
