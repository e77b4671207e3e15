package io.dovetail.spark.task;

import io.dovetail.Shuffle;
import io.dovetail.spark.compat.SparkProcess;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.shuffle.BaseShuffleHandle;
import org.apache.spark.shuffle.ShuffleHandle;
import org.apache.spark.shuffle.ShuffleManager;

/**
 * Carries a shuffle's descriptor to its tasks. A session's own class loader may load this class a
 * second time, so it is only ever read through types of Spark and the JDK.
 */
public final class DovetailHandle<K, V, C> extends BaseShuffleHandle<K, V, C>
    implements Supplier<byte[]>, BooleanSupplier, IntSupplier {
  private static final long serialVersionUID = 1;

  private final byte[] descriptor;
  private final boolean mayMerge;
  private final int inlineBytes;

  public DovetailHandle(
      int shuffleId,
      ShuffleDependency<K, V, C> dependency,
      Shuffle shuffle,
      boolean mayMerge,
      int inlineBytes) {
    this(shuffleId, dependency, shuffle.toBytes(), mayMerge, inlineBytes);
  }

  private DovetailHandle(
      int shuffleId,
      ShuffleDependency<K, V, C> dependency,
      byte[] descriptor,
      boolean mayMerge,
      int inlineBytes) {
    super(shuffleId, dependency);
    this.descriptor = descriptor;
    this.mayMerge = mayMerge;
    this.inlineBytes = inlineBytes;
  }

  /** A task that bypasses the manager still unpacks this, which is the manager's only notice. */
  @SuppressWarnings("unchecked")
  private void readObject(ObjectInputStream stream) throws IOException, ClassNotFoundException {
    stream.defaultReadObject();
    ShuffleManager manager = SparkProcess.shuffleManager();
    if (manager instanceof Consumer) {
      ((Consumer<ShuffleHandle>) manager).accept(this);
    }
  }

  @Override
  public byte[] get() {
    return descriptor;
  }

  @Override
  public boolean getAsBoolean() {
    return mayMerge;
  }

  @Override
  public int getAsInt() {
    return inlineBytes;
  }

  /** The largest output of a map that the driver has room for. */
  public static int inlineBytes(ShuffleHandle handle) {
    return ((IntSupplier) handle).getAsInt();
  }

  /** If not, readers have nothing to ask the driver. */
  public static boolean mayMerge(ShuffleHandle handle) {
    return ((BooleanSupplier) handle).getAsBoolean();
  }

  public static Shuffle shuffle(ShuffleHandle handle) {
    return Shuffle.fromBytes(descriptor(handle));
  }

  /** Enough to read records by, and holds none of a job's objects or classes. */
  public static ShuffleHandle withoutDependency(ShuffleHandle handle) {
    return new DovetailHandle<>(handle.shuffleId(), null, descriptor(handle), mayMerge(handle), 0);
  }

  private static byte[] descriptor(ShuffleHandle handle) {
    return (byte[]) ((Supplier<?>) handle).get();
  }

  @SuppressWarnings("unchecked")
  public static ShuffleDependency<Object, Object, Object> dependency(ShuffleHandle handle) {
    return ((BaseShuffleHandle<Object, Object, Object>) handle).dependency();
  }
}
