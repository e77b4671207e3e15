package io.dovetail.trino.server;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;

/** Polls for something that another process does. The limit only guards against a hang. */
final class Await {
  private Await() {}

  static void until(String what, Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + TimeUnit.MINUTES.toNanos(10);
    while (!condition.call()) {
      assertTrue(System.nanoTime() < deadline, "gave up waiting until " + what);
      Thread.sleep(100);
    }
  }
}
