package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.Client;
import io.dovetail.spark.compat.SparkVersion;
import io.dovetail.spark.conf.ClientSettings;
import io.dovetail.spark.conf.SparkSetup;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scala.Option;

/** What the plugin sets, derives, hides and refuses. */
class SettingsIT {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        ".root | Set spark.shuffle.dovetail.root",
        ".root .memory=1g | Set spark.shuffle.dovetail.root",
        ".root=ftp://127.0.0.1/shuffle | ftp",
        ".root=/dev/null/shuffle | /dev/null",
        ".memroy=1g | memroy",
        ".memory=lots | lots",
        ".useHadoopSettings=maybe | `maybe` is neither true nor false",
        "spark.shuffle.push.enabled=true | spark.shuffle.push.enabled=true cannot work",
        "spark.shuffle.sort.io.plugin.class=com.example.Other | com.example.Other cannot work",
      })
  void sparkDoesNotStartAndSaysWhy(String settings, String cause) {
    Exception refusal =
        assertThrows(Exception.class, () -> TestSpark.local(settings.split(" ")).close());
    assertTrue(TestSpark.messages(refusal).contains(cause), TestSpark.messages(refusal));
  }

  @Test
  void droppingOutputByHostIsRefusedWhereItTakesEffect() {
    SparkConf conf = new SparkConf().set("spark.files.fetchFailure.unRegisterOutputOnHost", "true");
    SparkSetup.refuseConflicts(conf);
    conf.set("spark.shuffle.service.enabled", "true");
    assertThrows(IllegalArgumentException.class, () -> SparkSetup.refuseConflicts(conf));
  }

  @Test
  void aRelativeRootIsRefusedOnAClusterOnly() {
    for (String root : List.of("shuffle", "./shuffle", "/a, b/c")) {
      assertThrows(IllegalArgumentException.class, () -> settings("yarn", root), root);
      assertEquals(root, settings("local[*]", root).get("root"));
    }
    for (String root : List.of("/shuffle", " 's3a://b/x, /my data' ", "file:/a,")) {
      assertEquals(root, settings("yarn", root).get("root"));
    }
  }

  @Test
  void aRelativeTraceRootIsRefusedOnACluster() {
    SparkConf conf = new SparkConf(false).setMaster("yarn");
    conf.set(ClientSettings.PREFIX + "root", "/a").set(ClientSettings.PREFIX + "trace.root", "b");
    Exception refusal =
        assertThrows(
            IllegalArgumentException.class,
            () -> ClientSettings.from(conf, new File[0], Option.empty(), Configuration::new));
    assertTrue(refusal.getMessage().contains("trace.root"), refusal.getMessage());
  }

  private static Map<String, String> settings(String master, String root) {
    SparkConf conf =
        new SparkConf(false).setMaster(master).set(ClientSettings.PREFIX + "root", root);
    return ClientSettings.from(conf, new File[0], Option.empty(), Configuration::new);
  }

  @Test
  void anUnsupportedSparkIsNamed() {
    for (String version : List.of("3.4.4", "3.50.0", "4.4.0", "5.0.0-preview1")) {
      Exception refusal =
          assertThrows(RuntimeException.class, () -> SparkVersion.requireSupported(version));
      assertTrue(refusal.getMessage().contains("this is Spark " + version));
    }
    SparkVersion.requireSupported("3.5.1-amzn-0");
  }

  /** Before 4.1, the running Spark stands in for a later one that has lost the method. */
  @Test
  void aSparkThatShouldHaveRowChecksumsIsRefusedWithoutThem() {
    boolean lacksThem = SparkVersion.running().compareTo("4.1") < 0;
    for (String version : List.of("4.1.0", "4.2.1", "4.3.0-vendor")) {
      if (lacksThem) {
        Exception refusal =
            assertThrows(RuntimeException.class, () -> SparkVersion.requireSupported(version));
        assertTrue(refusal.getMessage().contains("rowBasedChecksums"), refusal.getMessage());
      } else {
        SparkVersion.requireSupported(version);
      }
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "spark.shuffle.dovetail.memory=1g | memory | 1g",
        "spark.shuffle.dovetail.Memory=1g | memory | 1g",
        "spark.master=yarn | spill.dir | /a,/b",
        "spark.io.compression.codec=snappy | compression |",
        "spark.shuffle.compress=false spark.io.compression.codec=zstd | compression | none",
        "spark.io.compression.codec=org.apache.spark.io.ZStdCompressionCodec | compression | zstd",
        "spark.io.compression.codec=ZSTD spark.io.compression.zstd.level=5 | compression.level | 5",
        "spark.shuffle.compress=false spark.shuffle.dovetail.compression=lz4 | compression | lz4",
      })
  void defaultsFollowSparksSettings(String given, String name, String expected) {
    SparkConf conf = new SparkConf(false).set(ClientSettings.PREFIX + "root", "/shuffle");
    for (String setting : given.split(" ")) {
      conf.set(setting.split("=")[0], setting.split("=")[1]);
    }
    File[] localDirs = {new File("/a"), new File("/b")};
    Map<String, String> settings =
        Client.resolve(ClientSettings.from(conf, localDirs, Option.empty(), Configuration::new));
    assertEquals(expected, settings.get(name));
  }

  @Test
  void sparksCompressionSettingsChangeWhatIsStored() {
    long none = storedBytes("spark.shuffle.compress=false");
    long lz4 = storedBytes();
    long zstd = storedBytes("spark.io.compression.codec=zstd");
    assertTrue(none > lz4 && lz4 > zstd, none + ", " + lz4 + ", " + zstd);
  }

  private static long storedBytes(String... settings) {
    try (TestSpark spark = TestSpark.local(settings)) {
      Numbers.assertComplete(2, Numbers.shuffled(spark, 2, 1).collect());
      return spark.total(task -> task.shuffleWriteMetrics().bytesWritten());
    }
  }

  @Test
  void secretsStayOutOfTheEventLogAndTheListOfSettings() throws Exception {
    String key = "5ec2e7".repeat(8);
    try (TestSpark spark =
        TestSpark.local(
            "spark.eventLog.enabled=true",
            "spark.eventLog.compress=false",
            "spark.eventLog.dir=$FOLDER",
            "spark.my.password=hidden-0",
            ".s3.endpoint=http://127.0.0.1:1",
            ".s3.access-key=hidden-1",
            ".s3.secret-key=hidden-2",
            ".s3.session-token=hidden-3",
            ".azure.connection-string=AccountName=name;SharedAccessSignature=sig=hidden-4",
            ".s3.proxy=http://ann:hidden-5@127.0.0.1:1",
            ".encryption.key=" + key)) {
      Numbers.assertComplete(1, Numbers.shuffled(spark, 1, 1).collect());
      String shown = spark.sql().sql("SET").collectAsList().toString();
      spark.stop();
      StringBuilder logged = new StringBuilder();
      for (Path file : TestSpark.filesUnder(spark.folder)) {
        logged.append(new String(Files.readAllBytes(file)));
      }
      for (String text : List.of(shown, logged.toString())) {
        assertTrue(text.contains("spark.shuffle.dovetail.s3.access-key"));
        assertFalse(text.contains("hidden-") || text.contains(key));
      }
    }
  }

  @Test
  void logConfIsRefusedUntilItHidesEverySecret() {
    String key = ".encryption.key=" + "5ec2e7".repeat(8);
    Exception refusal =
        assertThrows(Exception.class, () -> TestSpark.local("spark.logConf=true", key).close());
    String message = TestSpark.messages(refusal);
    assertTrue(message.contains("spark.logConf") && message.contains("encryption.key"), message);
    assertFalse(message.contains("5ec2e7"), message);
    TestSpark.local("spark.logConf=true", key, "spark.redaction.regex=(?i)secret|key").close();
    TestSpark.local("spark.logConf=true", ".hdfs.properties=", ".s3.proxy=127.0.0.1:1").close();
  }

  @Test
  void settingsCopiedToAContextWithSparksOwnManagerPromiseNothing() {
    try (TestSpark spark =
        TestSpark.local(
            "spark.shuffle.manager=sort",
            "spark.shuffle.sort.io.plugin.class=" + DovetailShuffleDataIO.class.getName())) {
      assertFalse(spark.context.sc().shuffleDriverComponents().supportsReliableStorage());
    }
  }
}
