package io.dovetail;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Arguments for {@link Client#merge} that the tracker has found worth the work. Immutable. */
public final class Merge implements Serializable {
  private static final long serialVersionUID = 1;

  private final Location[] locations;
  private final int startPartition;
  private final int endPartition;

  Merge(Reply reply) {
    locations = Arrays.stream(reply.blobs).map(Location::new).toArray(Location[]::new);
    startPartition = (int) reply.numbers[0];
    endPartition = (int) reply.numbers[1];
  }

  /** The outputs, by rising map. */
  public List<Location> locations() {
    return Collections.unmodifiableList(Arrays.asList(locations));
  }

  /** The first partition. */
  public int startPartition() {
    return startPartition;
  }

  /** The partition after the last. */
  public int endPartition() {
    return endPartition;
  }
}
