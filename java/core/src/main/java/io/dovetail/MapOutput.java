package io.dovetail;

/** A tracker's entry for one map. */
public final class MapOutput {
  private final Location location;
  private final byte[] metadata;

  MapOutput(Reply reply) {
    location = new Location(reply.blobs[0]);
    metadata = reply.blobs[1];
  }

  /** Where the registered attempt's output is. */
  public Location location() {
    return location;
  }

  /** What the caller registered with it. */
  public byte[] metadata() {
    return metadata.clone();
  }
}
