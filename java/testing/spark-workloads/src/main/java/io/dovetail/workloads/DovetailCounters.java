package io.dovetail.workloads;

import java.lang.reflect.Method;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.SparkEnv;

/** Reads the counters of this JVM's plugin, which is on the class path only at run time. */
final class DovetailCounters {
  private DovetailCounters() {}

  static Map<String, Long> read() throws ReflectiveOperationException {
    Object client = call(call(SparkEnv.get().shuffleManager(), "client"), "get");
    Map<String, Long> counters = new TreeMap<>();
    ((Map<?, ?>) call(client, "counters"))
        .forEach((name, value) -> counters.put((String) name, (Long) value));
    return counters;
  }

  /** The requests since {@code before}, the memory budget, and its peak since the JVM started. */
  static Map<String, Long> since(Map<String, Long> before) throws ReflectiveOperationException {
    Map<String, Long> now = read();
    Map<String, Long> counters = new TreeMap<>();
    for (String kind : new String[] {"get", "put", "list", "delete"}) {
      String name = "requests." + kind;
      counters.put(name, now.get(name) - before.get(name));
    }
    counters.put("memory.budget", now.get("memory.budget"));
    counters.put("memory.peak", now.get("memory.peak"));
    return counters;
  }

  private static Object call(Object target, String name) throws ReflectiveOperationException {
    Method method = target.getClass().getDeclaredMethod(name);
    method.setAccessible(true);
    return method.invoke(target);
  }
}
