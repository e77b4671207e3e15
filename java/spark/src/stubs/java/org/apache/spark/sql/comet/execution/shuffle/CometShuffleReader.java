package org.apache.spark.sql.comet.execution.shuffle;

import java.io.InputStream;
import org.apache.spark.shuffle.ShuffleReader;

public interface CometShuffleReader<K, C> extends ShuffleReader<K, C> {
  InputStream readAsRawStream();
}
