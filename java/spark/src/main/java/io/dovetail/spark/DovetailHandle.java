package io.dovetail.spark;

import io.dovetail.Shuffle;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleHandle;

/**
 * Carries a shuffle's descriptor to its tasks. A session's own class loader may load this class a
 * second time, so it is only ever read through types of Spark and the JDK.
 */
final class DovetailHandle<K, V, C> extends BaseShuffleHandle<K, V, C>
    implements Supplier<byte[]>, BooleanSupplier {
  private static final long serialVersionUID = 1;

  private final byte[] descriptor;
  private final boolean mayMerge;

  DovetailHandle(
      int shuffleId, ShuffleDependency<K, V, C> dependency, Shuffle shuffle, boolean mayMerge) {
    super(shuffleId, dependency);
    descriptor = shuffle.toBytes();
    this.mayMerge = mayMerge;
  }

  @Override
  public byte[] get() {
    return descriptor;
  }

  @Override
  public boolean getAsBoolean() {
    return mayMerge;
  }

  /** If not, tasks have nothing to ask the driver. */
  static boolean mayMerge(ShuffleHandle handle) {
    return ((BooleanSupplier) handle).getAsBoolean();
  }

  static Shuffle shuffle(ShuffleHandle handle) {
    return Shuffle.fromBytes((byte[]) ((Supplier<?>) handle).get());
  }

  @SuppressWarnings("unchecked")
  static ShuffleDependency<Object, Object, Object> dependency(ShuffleHandle handle) {
    return ((BaseShuffleHandle<Object, Object, Object>) handle).dependency();
  }
}
