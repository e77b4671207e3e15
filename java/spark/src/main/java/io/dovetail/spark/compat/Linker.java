package io.dovetail.spark.compat;

import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds out at start whether this Spark has all that the plugin uses. The JVM links a call only
 * when it first runs, and some first run hours into a job, when an object is lost.
 *
 * <p>It reads the calls from the plugin's own class files, so there is no list to keep up, and it
 * initializes this package's classes, whose static fields hold all that is found by reflection.
 */
public final class Linker {
  private static final Logger LOG = LoggerFactory.getLogger(Linker.class);
  private static final String COMPAT = "io/dovetail/spark/compat/";
  private static final String SQL = "org/apache/spark/sql/";

  /** Vendors change these parts of Spark, and jobs run without them. */
  private static final List<String> OPTIONAL =
      Arrays.asList("BlockTransfer", "UiTab", "StatusStore", "EventLog", "CounterSource");

  /** Of use only with Spark SQL, which an application need not have. */
  private static final List<String> FOR_SQL = Arrays.asList("SqlRows");

  private final ClassLoader loader = Linker.class.getClassLoader();
  private final boolean hasSql = loader.getResource(SQL + "execution/SparkPlan.class") != null;
  private final Set<String> visited = new HashSet<>();
  private final Set<String> missing = new TreeSet<>();
  private final Set<String> missingOptional = new TreeSet<>();

  private Linker() {}

  /** Links these classes, and all of the plugin that they lead to. */
  public static void check(Class<?>... entries) {
    Linker linker = new Linker();
    for (Class<?> entry : entries) {
      linker.visit(entry.getName().replace('.', '/'));
    }
    if (!linker.missing.isEmpty()) {
      throw new UnsupportedOperationException(
          "This build of Spark "
              + SparkVersion.running()
              + " lacks what Dovetail needs: "
              + String.join(", ", linker.missing)
              + ". Use a release of Apache Spark, or remove spark.shuffle.manager.");
    }
    if (!linker.missingOptional.isEmpty()) {
      LOG.warn(
          "This build of Spark lacks {}. Jobs will run, but Dovetail may read more from the store, or not show its requests.",
          String.join(", ", linker.missingOptional));
    }
  }

  /** After {@link #check}, for a manager that uses a native engine's classes too. */
  public static void checkEngine(Class<?> manager, String engine, String remedy) {
    Linker linker = new Linker();
    linker.visit(manager.getName().replace('.', '/'));
    if (!linker.missing.isEmpty()) {
      throw new UnsupportedOperationException(
          String.format(
              "This build of %s lacks what Dovetail needs: %s. Use %s.",
              engine, String.join(", ", linker.missing), remedy));
    }
  }

  private void visit(String type) {
    if (!visited.add(type) || !hasSql && isAmong(type, FOR_SQL)) {
      return;
    }
    Set<String> problems = isAmong(type, OPTIONAL) ? missingOptional : missing;
    for (MemberUse use : MemberUse.allIn(type, loader)) {
      if (use.owner.startsWith("io/dovetail/spark/")) {
        visit(use.owner);
      } else if (isSparks(use.owner) && !use.links(loader)) {
        problems.add(use.toString());
      }
    }
    if (type.startsWith(COMPAT)) {
      try {
        Class.forName(type.replace('/', '.'), true, loader);
      } catch (ClassNotFoundException | LinkageError e) {
        problems.add(String.valueOf(e.getCause() == null ? e : e.getCause()));
      }
    }
  }

  private boolean isSparks(String owner) {
    return owner.startsWith(SQL)
        ? hasSql
        : owner.matches("(org/apache/(spark|comet|gluten)|scala)/.*");
  }

  /** A nested class goes with its outer one. */
  private static boolean isAmong(String type, List<String> names) {
    return names.stream().anyMatch(name -> (type + "$").startsWith(COMPAT + name + "$"));
  }
}
