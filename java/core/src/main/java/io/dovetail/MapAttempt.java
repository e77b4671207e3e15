package io.dovetail;

import java.io.Serializable;

/** One attempt of one map task. */
public final class MapAttempt implements Serializable {
  private static final long serialVersionUID = 1;

  private final int map;
  private final long attempt;

  MapAttempt(int map, long attempt) {
    this.map = map;
    this.attempt = attempt;
  }

  /** The map's index in its shuffle. */
  public int map() {
    return map;
  }

  /** The engine's number for the attempt. */
  public long attempt() {
    return attempt;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof MapAttempt
        && map == ((MapAttempt) other).map
        && attempt == ((MapAttempt) other).attempt;
  }

  @Override
  public int hashCode() {
    return 31 * map + Long.hashCode(attempt);
  }

  @Override
  public String toString() {
    return "map " + map + ", attempt " + attempt;
  }
}
