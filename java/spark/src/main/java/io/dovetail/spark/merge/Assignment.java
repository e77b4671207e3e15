package io.dovetail.spark.merge;

import io.dovetail.Location;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;

/** A merge on its way from the driver to a task. */
public final class Assignment {
  public final List<Location> locations;
  final int startPartition;
  final int endPartition;

  Assignment(List<Location> locations, int startPartition, int endPartition) {
    this.locations = locations;
    this.startPartition = startPartition;
    this.endPartition = endPartition;
  }

  /** Only the JDK's types, since Spark's network threads may not see this jar. */
  Object[] toMessage() {
    byte[][] bytes = locations.stream().map(Location::toBytes).toArray(byte[][]::new);
    return new Object[] {bytes, startPartition, endPartition};
  }

  static Assignment fromMessage(Object[] message) {
    List<Location> locations =
        Arrays.stream((byte[][]) message[0]).map(Location::fromBytes).collect(Collectors.toList());
    return new Assignment(locations, (Integer) message[1], (Integer) message[2]);
  }
}
