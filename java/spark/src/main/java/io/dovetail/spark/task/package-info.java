/**
 * What a task does whatever its records hold: it opens a writer ({@code SharedClient}), turns a
 * commit into a map status ({@code MapResult}), and plans a read and turns its errors into fetch
 * failures ({@code ReadRequest}).
 *
 * <p>Internal: nothing here is an API, and any release may change it.
 */
package io.dovetail.spark.task;
