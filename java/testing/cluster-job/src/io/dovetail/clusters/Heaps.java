package io.dovetail.clusters;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** The bytes of heap that the driver and each idle executor hold after a collection. */
final class Heaps {
  private Heaps() {}

  static Map<String, Object> byHost(JavaSparkContext spark) throws IOException {
    // Spark starts these together, one in each slot.
    int slots = spark.defaultParallelism();
    Map<String, Object> heaps =
        new TreeMap<>(
            spark
                .parallelize(Collections.nCopies(slots, 0), slots)
                .mapToPair(unused -> own())
                .collectAsMap());
    Tuple2<String, Long> driver = own();
    heaps.put(driver._1(), driver._2());
    return heaps;
  }

  private static Tuple2<String, Long> own() throws IOException {
    System.gc();
    long used = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    return new Tuple2<>(InetAddress.getLocalHost().getHostName(), used);
  }
}
