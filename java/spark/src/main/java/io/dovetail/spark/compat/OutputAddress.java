package io.dovetail.spark.compat;

import io.dovetail.Location;
import java.util.Base64;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.BlockManagerId$;
import scala.Option;

/**
 * A location, dressed as the address of a block manager so that Spark's own {@code MapStatus}
 * carries it.
 *
 * <p>Spark forgets output by host when a worker is lost, and by executor after a fetch failure. So
 * the host is one that cannot exist, and each attempt has an executor id of its own.
 */
public final class OutputAddress {
  /** In base64 it fits the 65,535 bytes that Spark can write of an address. */
  public static final int LARGEST_INLINE_BYTES = 47 << 10;

  private static final String HOST = "dovetail.invalid";
  private static final int PORT = 1;
  private static final String INLINE = "inline";

  private OutputAddress() {}

  /** {@code holder} is the address of the executor that keeps a copy, or null. */
  public static BlockManagerId of(Location location, String holder) {
    String text = Base64.getEncoder().encodeToString(location.toBytes());
    String nearest = location.isInline() ? INLINE : holder == null ? "" : holder;
    return BlockManagerId.apply(
        executorId(location.shuffle(), location.map(), location.attempt()),
        HOST,
        PORT,
        Option.apply(nearest + " " + text));
  }

  static String executorId(int shuffleId, int map, long attempt) {
    return prefix(shuffleId) + map + "-" + attempt;
  }

  public static boolean isInline(BlockManagerId address) {
    return nearest(address).equals(INLINE);
  }

  /** The address of the executor that was to keep a copy. */
  public static Optional<String> holder(BlockManagerId address) {
    return Optional.of(nearest(address)).filter(text -> !text.isEmpty() && !text.equals(INLINE));
  }

  private static String nearest(BlockManagerId address) {
    String text = address.topologyInfo().get();
    return text.substring(0, text.indexOf(' '));
  }

  static boolean isMadeUp(String host) {
    return host.equals(HOST);
  }

  public static Location location(BlockManagerId address) {
    String text = address.topologyInfo().get();
    return Location.fromBytes(Base64.getDecoder().decode(text.substring(text.indexOf(' ') + 1)));
  }

  /**
   * For a fetch failure, whose address Spark prints: a location can be 64 KB of text, and the
   * executor id is enough for Spark to drop that one output.
   */
  static BlockManagerId withoutLocation(BlockManagerId address) {
    return BlockManagerId.apply(address.executorId(), HOST, PORT, Option.empty());
  }

  /** Spark interns the last 10,000 addresses, which would keep dead locations on the heap. */
  public static void forget(int shuffleId) {
    String prefix = prefix(shuffleId);
    interned().keySet().removeIf(address -> address.executorId().startsWith(prefix));
  }

  public static Map<BlockManagerId, BlockManagerId> interned() {
    return BlockManagerId$.MODULE$.blockManagerIdCache().asMap();
  }

  private static String prefix(int shuffleId) {
    return "dovetail-" + shuffleId + "-";
  }
}
