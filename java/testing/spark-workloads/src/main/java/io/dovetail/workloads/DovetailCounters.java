package io.dovetail.workloads;

import io.dovetail.testing.Accelerator;
import java.lang.reflect.Method;
import java.util.Map;
import org.apache.spark.SparkEnv;

/** Reads the counters of this JVM's plugin, which is on the class path only at run time. */
final class DovetailCounters {
  private DovetailCounters() {}

  /** The memory budget, and its peak since the JVM started. */
  static Map<String, Long> memory() throws ReflectiveOperationException {
    return Map.of("memory.budget", get("memory.budget"), "memory.peak", get("memory.peak"));
  }

  static long get(String name) throws ReflectiveOperationException {
    Object manager = SparkEnv.get().shuffleManager();
    Object plain = manager.getClass().getMethod("plain").invoke(manager);
    Method method = Class.forName(Accelerator.NONE.dovetailManager).getDeclaredMethod("client");
    method.setAccessible(true);
    return (Long) ((Map<?, ?>) call(call(method.invoke(plain), "get"), "counters")).get(name);
  }

  private static Object call(Object target, String name) throws ReflectiveOperationException {
    return target.getClass().getMethod(name).invoke(target);
  }
}
