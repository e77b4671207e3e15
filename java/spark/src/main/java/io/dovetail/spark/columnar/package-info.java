/**
 * Carries the shuffles of Comet and Gluten. Each engine writes a map's output to a local file, as
 * it would by itself. The file's blocks, one for each partition, become records, and come back to
 * the engine as the same streams of bytes.
 */
package io.dovetail.spark.columnar;
