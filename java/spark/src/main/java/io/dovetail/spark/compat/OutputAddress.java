package io.dovetail.spark.compat;

import io.dovetail.Location;
import java.util.Base64;
import java.util.Map;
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
  private static final String HOST = "dovetail.invalid";
  private static final int PORT = 1;

  private OutputAddress() {}

  public static BlockManagerId of(Location location) {
    String executor = prefix(location.shuffle()) + location.map() + "-" + location.attempt();
    String encoded = Base64.getEncoder().encodeToString(location.toBytes());
    return BlockManagerId.apply(executor, HOST, PORT, Option.apply(encoded));
  }

  static boolean isMadeUp(String host) {
    return host.equals(HOST);
  }

  public static Location location(BlockManagerId address) {
    return Location.fromBytes(Base64.getDecoder().decode(address.topologyInfo().get()));
  }

  /**
   * For a fetch failure, whose address Spark prints: a location can be 55 KB of text, and the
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
