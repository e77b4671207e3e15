package io.dovetail.workloads;

import java.lang.reflect.Method;
import java.util.Map;
import org.apache.spark.SparkEnv;

/** Reads the counters of this JVM's plugin, which is on the class path only at run time. */
final class DovetailCounters {
  private DovetailCounters() {}

  /** The memory budget, and its peak since the JVM started. */
  static Map<String, Long> memory() throws ReflectiveOperationException {
    Object client = call(call(SparkEnv.get().shuffleManager(), "client"), "get");
    Map<?, ?> all = (Map<?, ?>) call(client, "counters");
    return Map.of(
        "memory.budget",
        (Long) all.get("memory.budget"),
        "memory.peak",
        (Long) all.get("memory.peak"));
  }

  private static Object call(Object target, String name) throws ReflectiveOperationException {
    Method method = target.getClass().getDeclaredMethod(name);
    method.setAccessible(true);
    return method.invoke(target);
  }
}
