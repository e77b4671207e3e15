package io.dovetail.spark;

import static io.dovetail.testing.TestStore.ALLUXIO;
import static io.dovetail.testing.TestStore.AZURE;
import static io.dovetail.testing.TestStore.HDFS;
import static io.dovetail.testing.TestStore.S3;

import io.dovetail.testing.TestStore;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** A job on each kind of store, set up only as Hadoop's own connector for it would be. */
class StoresIT {
  @Test
  void s3() {
    assertPasses(
        S3,
        TestSpark.local(
            ".root=" + S3.root(),
            "spark.hadoop.fs.s3a.endpoint=" + S3.variable("ENDPOINT"),
            "spark.hadoop.fs.s3a.path.style.access=true",
            "spark.hadoop.fs.s3a.access.key=" + S3.variable("ACCESS_KEY"),
            "spark.hadoop.fs.s3a.secret.key=" + S3.variable("SECRET_KEY")));
  }

  @Test
  void azure() {
    String host = AZURE.variable("ACCOUNT") + ".dfs.core.windows.net";
    String server = URI.create(AZURE.variable("ENDPOINT")).getAuthority();
    assertPasses(
        AZURE,
        TestSpark.local(
            ".root=" + AZURE.root(),
            "spark.hadoop.fs.azure.abfs.endpoint=" + server,
            "spark.hadoop.fs.azure.always.use.https=false",
            "spark.hadoop.fs.azure.account.key." + host + "=" + AZURE.variable("ACCOUNT_KEY")));
  }

  /** Only the driver has the XML files that describe the name service. */
  @Test
  void hdfs() throws Exception {
    URL[] files = {Path.of(HDFS.variable("CONF_DIR")).toUri().toURL()};
    ClassLoader usual = Thread.currentThread().getContextClassLoader();
    try (URLClassLoader withFiles = new URLClassLoader(files, usual)) {
      Thread.currentThread().setContextClassLoader(withFiles);
      assertPasses(
          HDFS,
          TestSpark.cluster(1, 2, ".root=hdfs:///shuffle", "spark.sql.warehouse.dir=file:$FOLDER"));
    } finally {
      Thread.currentThread().setContextClassLoader(usual);
    }
  }

  @Test
  void alluxio() {
    assertPasses(
        ALLUXIO,
        TestSpark.local(
            ".root=" + ALLUXIO.root(), ".alluxio.endpoint=" + ALLUXIO.variable("ENDPOINT")));
  }

  private static void assertPasses(TestStore store, TestSpark spark) {
    try (spark) {
      MixedJob.assertPasses(spark, store, 4, 1);
    }
  }
}
