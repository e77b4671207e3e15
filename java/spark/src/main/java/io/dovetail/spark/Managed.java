package io.dovetail.spark;

/** A shuffle manager of this jar. */
interface Managed {
  /** The manager that owns the client and the driver, and carries rows. */
  DovetailShuffleManager plain();
}
