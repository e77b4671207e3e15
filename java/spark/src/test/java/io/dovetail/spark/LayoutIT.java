package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.dovetail.spark.compat.MemberUse;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** Holds the plugin's packages in their order, and Spark's private parts in one of them. */
class LayoutIT {
  private static final String PLUGIN = "io/dovetail/spark/";
  private static final String SPARK = "org/apache/spark/";
  private static final Path SOURCES =
      Path.of(System.getProperty("dovetail.top"), "java/spark/src/main/java", PLUGIN);

  /** Event logs hold the name of StageUsage, so it lies among the entry classes. */
  private static final List<String> ORDER =
      List.of(
          "StageUsage",
          "compat",
          "conf",
          "usage",
          "merge",
          "damage",
          "sizes",
          "peers",
          "uploads",
          "task",
          "records",
          "columnar",
          "direct",
          "driver",
          "entry");

  /** Spark's public and developer API. */
  private static final String PUBLIC =
      "SparkConf|SparkContext|TaskContext|ShuffleDependency|Partitioner|Aggregator|InterruptibleIterator|rdd/RDD|serializer/\\w+|storage/\\w*Block(Manager)?Id"
          + "|scheduler/(SparkListener\\w*|StageInfo|TaskInfo)|status/api/v1/\\w+|SparkEnv";

  /** What a shuffle manager extends or is handed, down to the rows. */
  private static final String SHUFFLE_INTERFACES =
      "shuffle/((Base)?ShuffleHandle|ShuffleWriter|Shuffle(Read|Write)MetricsReporter)|sql/comet/execution/shuffle/CometShuffleManager|shuffle/sort/((Sort|Columnar)ShuffleManager|io/LocalDisk\\w+)"
          + "|sql/catalyst/expressions/UnsafeRow|unsafe/Platform";

  /** The JVM shows what Scala keeps private to Spark as public, so these are known by name. */
  private static final String PRIVATE_IN_PUBLIC =
      "SparkEnv[.](?!(get|conf)$).*|TaskContext[.](killTaskIfInterrupted|taskMemoryManager)"
          + "|SparkContext[.](dagScheduler|listenerBus|eventLogger|ui|env|cleaner)"
          + "|rdd/RDD[.](isBarrier|outputDeterministicLevel)|.*[.](shuffleDepId|supportsRelocationOfSerializedObjects)";

  @Test
  void eachPackageImportsOnlyThoseBeforeIt() throws IOException {
    Pattern reference = Pattern.compile("(?m)^import (?:static )?io[.]dovetail[.]spark[.](\\w+)");
    Set<String> layers = new TreeSet<>();
    List<String> upward = new ArrayList<>();
    for (Path file : TestSpark.filesUnder(SOURCES)) {
      String layer = layer(SOURCES.relativize(file).getName(0).toString().replace(".java", ""));
      layers.add(layer);
      for (Matcher found = reference.matcher(Files.readString(file)); found.find(); ) {
        if (ORDER.indexOf(layer(found.group(1))) > ORDER.indexOf(layer)) {
          upward.add(file.getFileName() + " imports " + found.group(1));
        }
      }
    }
    assertEquals(new TreeSet<>(ORDER), layers);
    assertEquals(List.of(), upward);
  }

  private static String layer(String name) {
    return name.matches("[a-z]+|StageUsage") ? name : "entry";
  }

  @Test
  void onlyCompatUsesReflection() throws IOException {
    assertOnlyInCompat(
        use ->
            (use.owner + "." + use.name)
                .matches(
                    "java/lang/(reflect/|invoke/MethodHandle).*|.*/compat/Reflection[.].*|java/lang/ClassLoader[.]loadClass"
                        + "|java/lang/Class[.](forName|newInstance|get(Declared)?(Field|Method|Constructor)s?)"));
  }

  @Test
  void onlyCompatCallsSparksPrivateParts() throws IOException {
    assertOnlyInCompat(
        use -> {
          if (!use.owner.startsWith(SPARK)) {
            return false;
          }
          String type = use.owner.substring(SPARK.length());
          return !type.matches(PUBLIC + "|" + SHUFFLE_INTERFACES)
              || (type + "." + use.name).matches(PRIVATE_IN_PUBLIC);
        });
  }

  /** That compat has such uses shows that they can be found. */
  private static void assertOnlyInCompat(Predicate<MemberUse> isReserved) throws IOException {
    try (JarFile jar = new JarFile(TestSpark.origin(DovetailShuffleManager.class))) {
      Set<String> users =
          jar.stream()
              .map(JarEntry::getName)
              .filter(name -> name.startsWith(PLUGIN) && name.endsWith(".class"))
              .map(name -> name.replace(".class", ""))
              .flatMap(
                  type ->
                      MemberUse.allIn(type, LayoutIT.class.getClassLoader()).stream()
                          .filter(isReserved)
                          .map(
                              use ->
                                  type.startsWith(PLUGIN + "compat/")
                                      ? "compat"
                                      : type + ": " + use))
              .collect(Collectors.toSet());
      assertEquals(Set.of("compat"), users);
    }
  }
}
