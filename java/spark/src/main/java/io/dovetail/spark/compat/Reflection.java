package io.dovetail.spark.compat;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * Reaches the members of Spark that are private to the JVM, or whose descriptors differ between
 * versions. Keep what it finds in a static field, so that {@link Linker} looks for it at start.
 */
public final class Reflection {
  private Reflection() {}

  static Field field(Class<?> owner, String name) {
    try {
      Field field = owner.getDeclaredField(name);
      field.setAccessible(true);
      return field;
    } catch (NoSuchFieldException e) {
      throw new NoSuchFieldError(owner.getName() + "." + name);
    }
  }

  /** For a field whose name Scala has mangled. */
  static Field fieldOfType(Class<?> owner, Class<?> type) {
    return Arrays.stream(owner.getDeclaredFields())
        .filter(field -> field.getType() == type)
        .map(field -> field(owner, field.getName()))
        .findAny()
        .orElseThrow(() -> new NoSuchFieldError(owner.getName() + "'s " + type.getSimpleName()));
  }

  static Method method(Class<?> owner, String name) {
    return optionalMethod(owner, name)
        .orElseThrow(() -> new NoSuchMethodError(owner.getName() + "." + name));
  }

  /** Of several with this name, the one with the most parameters. */
  static Optional<Method> optionalMethod(Class<?> owner, String name) {
    return Arrays.stream(owner.getMethods())
        .filter(method -> method.getName().equals(name))
        .max(Comparator.comparingInt(Method::getParameterCount));
  }

  /** Calls a getter of a {@code Seq}, which is another type in each version of Scala. */
  static <T> List<T> list(Method getter, Object target, Class<T> element) {
    List<T> list = new ArrayList<>();
    ((scala.collection.Iterable<?>) call(() -> getter.invoke(target)))
        .foreach(each -> list.add(element.cast(each)));
    return list;
  }

  static void set(Field field, Object target, Object value) {
    call(
        () -> {
          field.set(target, value);
          return null;
        });
  }

  /** What Spark's own code throws comes out as it is. */
  public static <T> T call(Call<T> call) {
    try {
      return call.run();
    } catch (InvocationTargetException e) {
      throw Unchecked.rethrow(e.getCause());
    } catch (ReflectiveOperationException | IllegalArgumentException e) {
      throw new UnsupportedOperationException(
          "Spark "
              + SparkVersion.running()
              + " differs from the releases that this Dovetail jar knows: "
              + e,
          e);
    }
  }

  /** A use of a field, a method or a constructor. */
  public interface Call<T> {
    T run() throws ReflectiveOperationException;
  }
}
