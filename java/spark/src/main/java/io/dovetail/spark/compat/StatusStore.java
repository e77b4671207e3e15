package io.dovetail.spark.compat;

import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.spark.status.ElementTrackingStore;
import org.apache.spark.ui.SparkUI;
import scala.runtime.BoxedUnit;

/** The store behind an application's UI, live or in a history server. */
public final class StatusStore {
  private StatusStore() {}

  /** Saves the value, if there is one, once the event log has been replayed. */
  public static void saveAtEnd(ElementTrackingStore store, Supplier<Optional<?>> value) {
    store.onFlush(
        () -> {
          value.get().ifPresent(store::write);
          return BoxedUnit.UNIT;
        });
  }

  public static <T> Optional<T> read(SparkUI ui, Class<T> type, Object key) {
    try {
      return Optional.of(ui.store().store().read(type, key));
    } catch (NoSuchElementException absent) {
      return Optional.empty();
    } catch (Exception e) {
      throw Unchecked.rethrow(e);
    }
  }
}
