package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.spark.compat.GlutenReader;
import io.dovetail.spark.compat.Linker;
import io.dovetail.spark.compat.Reflection;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.spark.SparkConf;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.commons.ClassRemapper;
import org.apache.xbean.asm9.commons.Remapper;
import org.junit.jupiter.api.Test;

/** Starts the driver's shuffle manager on the real Spark, with parts of it cut out. */
class LinkerIT {
  private static final String IO_PLUGIN = "spark.shuffle.sort.io.plugin.class";

  @Test
  void aSparkThatLacksWhatJobsNeedIsRefusedAndAllOfItIsNamed() throws IOException {
    List<String> cut =
        List.of(
            "org.apache.spark.MapOutputTrackerMaster.unregisterAllMapAndMergeOutput",
            "org.apache.spark.MapOutputTrackerMaster.shuffleLocalityEnabled",
            "org.apache.spark.memory.MemoryConsumer.freeMemory",
            "org.apache.spark.scheduler.StageInfo.parentIds",
            "org.apache.spark.util.collection.ExternalSorter.partitionedIterator",
            "org.apache.spark.sql.execution.UnsafeRowSerializer.numFields",
            "org.apache.spark.storage.BlockManager.blockStoreClient");
    try (CutSpark spark = new CutSpark(jar -> true, cut)) {
      String refusal = assertThrows(UnsupportedOperationException.class, spark::start).getMessage();
      cut.forEach(member -> assertTrue(refusal.contains(member), member + " in " + refusal));
    }
  }

  /** No Gluten is on this class path. */
  @Test
  void anEngineThatLacksWhatItsManagerCallsIsRefusedWithTheRemedy() {
    String refusal =
        assertThrows(
                UnsupportedOperationException.class,
                () -> Linker.checkEngine(GlutenReader.class, "Gluten", "the tested version"))
            .getMessage();
    assertTrue(refusal.contains("ColumnarBatchSerializerInstance.deserializeStreams"), refusal);
    assertTrue(refusal.endsWith("Use the tested version."), refusal);
  }

  @Test
  void aSparkWithAnotherUiAndBlockTransferStarts() throws IOException {
    List<String> cut =
        List.of(
            "org.apache.spark.ui.UIUtils$.headerSparkPage",
            "org.apache.spark.network.server.TransportServer.appRpcHandler");
    try (CutSpark spark = new CutSpark(jar -> true, cut)) {
      assertEquals(DovetailShuffleDataIO.class.getName(), spark.start());
    }
  }

  @Test
  void aSparkWithoutSqlStarts() throws IOException {
    try (CutSpark spark =
        new CutSpark(jar -> !jar.getName().matches("spark-(sql|catalyst).*"), List.of())) {
      assertEquals(DovetailShuffleDataIO.class.getName(), spark.start());
    }
  }

  /** Loads Spark and the plugin afresh, from some of the jars and without some members. */
  private static final class CutSpark extends URLClassLoader {
    private final List<String> cut;
    private final Set<String> owners;

    CutSpark(Predicate<File> jars, List<String> cut) {
      super(
          Arrays.stream(System.getProperty("java.class.path").split(File.pathSeparator))
              .map(File::new)
              .filter(jars)
              .map(jar -> TestSpark.io(() -> jar.toURI().toURL()))
              .toArray(URL[]::new),
          ClassLoader.getPlatformClassLoader());
      this.cut = cut;
      owners =
          cut.stream()
              .map(name -> name.substring(0, name.lastIndexOf('.')))
              .collect(Collectors.toSet());
    }

    /** Returns a setting that the manager makes once it has accepted this Spark. */
    Object start() {
      // Hadoop loads classes through the thread's loader.
      ClassLoader usual = Thread.currentThread().getContextClassLoader();
      Thread.currentThread().setContextClassLoader(this);
      try {
        return Reflection.call(
            () -> {
              Class<?> settings = loadClass(SparkConf.class.getName());
              Object conf = settings.getConstructor().newInstance();
              loadClass(DovetailShuffleManager.class.getName())
                  .getConstructor(settings, boolean.class)
                  .newInstance(conf, true);
              return settings.getMethod("get", String.class).invoke(conf, IO_PLUGIN);
            });
      } finally {
        Thread.currentThread().setContextClassLoader(usual);
      }
    }

    @Override
    protected Class<?> findClass(String type) throws ClassNotFoundException {
      // A second copy of the logger would empty the tests' log.
      if (type.matches("org[.](slf4j|apache[.]logging)[.].*")) {
        return Class.forName(type);
      }
      if (!owners.contains(type)) {
        return super.findClass(type);
      }
      try (InputStream file = getResourceAsStream(type.replace('.', '/') + ".class")) {
        ClassWriter rest = new ClassWriter(0);
        new ClassReader(file).accept(new ClassRemapper(rest, new Renamer()), 0);
        byte[] bytes = rest.toByteArray();
        return defineClass(type, bytes, 0, bytes.length);
      } catch (IOException e) {
        throw new ClassNotFoundException(type, e);
      }
    }

    /** Renaming hides a member from others, and leaves its own class whole. */
    private final class Renamer extends Remapper {
      @Override
      public String mapFieldName(String owner, String name, String descriptor) {
        return cut.contains(owner.replace('/', '.') + "." + name) ? name + "Renamed" : name;
      }

      @Override
      public String mapMethodName(String owner, String name, String descriptor) {
        return mapFieldName(owner, name, descriptor);
      }
    }
  }
}
