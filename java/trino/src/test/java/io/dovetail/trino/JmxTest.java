package io.dovetail.trino;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import javax.management.AttributeNotFoundException;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class JmxTest {
  @Test
  void eachManagerOfAJvmHasABeanUntilItShutsDown(@TempDir Path root) throws Exception {
    MBeanServer server = ManagementFactory.getPlatformMBeanServer();
    ObjectName ours = new ObjectName("io.dovetail:*");
    Set<ObjectName> before = server.queryNames(ours, null);
    Engine engine = new Engine(Map.of("root", root.toString(), "memory", "96MiB"));
    Set<ObjectName> added = new HashSet<>(server.queryNames(ours, null));
    added.removeAll(before);
    assertEquals(2, added.size());
    for (ObjectName bean : added) {
      assertEquals(96L << 20, server.getAttribute(bean, "MemoryBudget"));
      assertTrue((long) server.getAttribute(bean, "RequestsPut") > 0, "the check at start");
      assertEquals(1, server.getAttributes(bean, new String[] {"RootsDown", "Other"}).size());
      assertThrows(AttributeNotFoundException.class, () -> server.getAttribute(bean, "Other"));
    }
    engine.close();
    assertEquals(before, server.queryNames(ours, null));
  }
}
