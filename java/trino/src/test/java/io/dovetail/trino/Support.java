package io.dovetail.trino;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.airlift.slice.Slice;
import io.airlift.slice.Slices;
import io.dovetail.testing.Await;
import io.trino.spi.TrinoException;
import io.trino.spi.metrics.Count;
import io.trino.spi.metrics.Metrics;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletionException;
import org.junit.jupiter.api.function.Executable;

/** Pages, and checks that several tests share. */
final class Support {
  static final int MIB = 1 << 20;

  private Support() {}

  /** Random bytes, as encrypted pages are, that do not start where their array does. */
  static Slice page(long seed, int length) {
    byte[] bytes = new byte[length + 3];
    new SplittableRandom(seed).nextBytes(bytes);
    return Slices.wrappedBuffer(bytes, 2, length);
  }

  static List<Slice> pages(String... texts) {
    return Arrays.stream(texts).map(Slices::utf8Slice).toList();
  }

  static void assertSamePages(List<Slice> expected, List<Slice> actual) {
    assertEquals(expected.stream().sorted().toList(), actual.stream().sorted().toList());
  }

  /** Returns the message. */
  static String assertFails(String errorName, Executable call) {
    Throwable thrown = assertThrows(RuntimeException.class, call);
    Throwable cause = thrown instanceof CompletionException ? thrown.getCause() : thrown;
    assertEquals(errorName, ((TrinoException) cause).getErrorCode().getName(), cause.toString());
    return cause.getMessage();
  }

  static void assertContains(String text, String part) {
    assertTrue(text.contains(part), "no \"" + part + "\" in: " + text);
  }

  static long metric(Metrics metrics, String name) {
    return ((Count<?>) metrics.getMetrics().get("dovetail." + name)).getTotal();
  }

  /** Waits for the folders to go too, so that nothing races with the removal of the root. */
  static void awaitEmpty(Path root) {
    Await.until("the root is empty", () -> root.toFile().list().length == 0);
  }
}
