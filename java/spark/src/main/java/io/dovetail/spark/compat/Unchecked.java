package io.dovetail.spark.compat;

/** Throws checked exceptions where Java allows none, as Spark's Scala code expects. */
public final class Unchecked {
  private Unchecked() {}

  /** Never returns. The result lets a caller write {@code throw}. */
  @SuppressWarnings("unchecked")
  public static <T extends Throwable> RuntimeException rethrow(Throwable failure) throws T {
    throw (T) failure;
  }
}
