package io.dovetail.spark;

import static io.dovetail.testing.TestStore.AZURE;
import static io.dovetail.testing.TestStore.S3;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.Client;
import io.dovetail.DovetailException;
import io.dovetail.spark.compat.SparkDefaults;
import io.dovetail.spark.conf.ClientSettings;
import io.dovetail.spark.conf.DriverHadoop;
import io.dovetail.testing.Await;
import io.dovetail.testing.TestStore;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaPairRDD;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import scala.Option;

/**
 * Hadoop's own S3A and ABFS connectors, beside the plugin and the command, on the same properties.
 * Every case names a server on loopback and static keys.
 */
class ConnectorsIT {
  private static final String S3_KEYS = "fs.s3a.access.key=$ACCESS fs.s3a.secret.key=$SECRET";
  private static final String AZURE_KEY = "fs.azure.account.key.$HOST=$KEY";

  /** What the cases of a store share, unless they replace it. */
  private static final Map<TestStore, String> USUAL =
      Map.of(
          S3,
          "fs.s3a.endpoint=http://$MINIO fs.s3a.endpoint.region=us-east-1",
          AZURE,
          // Azurite has only the Blob service.
          "fs.azure.abfs.endpoint=$AZURITE fs.azure.always.use.https=false"
              + " fs.azure.account.hns.enabled=false fs.azure.fns.account.service.type=BLOB");

  @TempDir java.nio.file.Path folder;

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          S3 | $KEYS
          S3 | $KEYS fs.s3a.path.style.access=true
          S3 | $KEYS fs.s3a.endpoint=$MINIO fs.s3a.connection.ssl.enabled=false
          S3 | $KEYS fs.s3a.endpoint=http://$AZURITE fs.s3a.bucket.$BUCKET.endpoint=http://$MINIO
          S3 | $KEYS fs.s3a.secret.key=$WRONG fs.s3a.bucket.$BUCKET.access.key=$ACCESS \
            fs.s3a.bucket.$BUCKET.secret.key=$SECRET
          S3 | $KEYS fs.s3a.bucket.other.access.key=$WRONG fs.s3a.bucket.other.secret.key=$WRONG
          S3 | $KEYS fs.s3a.session.token=$WRONG \
            fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider
          S3 | $KEYS own.secret=$SECRET fs.s3a.secret.key=${own.secret}
          S3 | $KEYS fs.s3a.encryption.algorithm=SSE-KMS fs.s3a.encryption.key=dovetail-test
          S3 | $KEYS fs.s3a.create.storage.class=reduced_redundancy
          AZURE | fs.azure.account.key.$HOST=$KEY
          AZURE | fs.azure.account.key=$KEY
          AZURE | fs.azure.account.key=$WRONG fs.azure.account.key.$HOST=$KEY
          AZURE | fs.azure.account.auth.type=SAS fs.azure.sas.fixed.token=$SAS fs.azure.account.key=$WRONG
          AZURE | fs.azure.account.auth.type=SAS fs.azure.account.auth.type.$HOST=SharedKey \
            fs.azure.account.key=$KEY
          """)
  void whatLetsHadoopInLetsDovetailIn(TestStore store, String properties) throws Exception {
    List<String> settings = settings(store, properties);
    writeWithHadoop(store, settings);
    checkWithPlugin(settings);
    command(settings, 0, "check", "--size=17m");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          S3 | $KEYS fs.s3a.bucket.$BUCKET.access.key=$ACCESS fs.s3a.bucket.$BUCKET.secret.key=$WRONG | 403 | 3
          S3 | $KEYS fs.s3a.session.token=$WRONG | security token | 3
          AZURE | fs.azure.account.key=$KEY fs.azure.account.key.$HOST=$WRONG | 403 | 3
          """)
  void whatKeepsHadoopOutKeepsDovetailOut(
      TestStore store, String properties, String refusal, int exitCode) throws Exception {
    List<String> settings = settings(store, properties);
    for (String said :
        List.of(
            TestSpark.messages(
                assertThrows(IOException.class, () -> writeWithHadoop(store, settings))),
            assertThrows(DovetailException.class, () -> checkWithPlugin(settings)).getMessage(),
            command(settings, exitCode, "check"))) {
      assertTrue(said.contains(refusal), said);
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"S3", "AZURE"})
  void aJobKeepsItsFilesAndItsShuffleInOneStore(TestStore store) throws Exception {
    List<String> settings = settings(store, store == S3 ? S3_KEYS : AZURE_KEY);
    settings.add("spark.app.name=Nightly report " + "é".repeat(1000));
    Path root = new Path(store.root());
    try (TestSpark spark = TestSpark.local(settings.toArray(String[]::new));
        FileSystem hadoop = open(store, settings)) {
      JavaPairRDD<Integer, String> shuffled = Numbers.shuffled(spark, 2, 2);
      String table = new Path(root.getParent(), "table").toString();
      shuffled.values().saveAsTextFile(table);
      assertEquals(
          shuffled.values().collect().stream().sorted().toList(),
          spark.context.textFile(table).collect().stream().sorted().toList());

      Await.until("Hadoop sees the lease", () -> has(hadoop, new Path(root, "leases/*/latest")));
      assertTrue(has(hadoop, new Path(root, "??/*/0/*")));
      String listed = command(settings, 0, "ls");
      assertTrue(listed.matches("(?s).* " + SparkDefaults.user() + " +Nightly report .*"), listed);
      spark.stop();
      assertFalse(has(hadoop, new Path(root, "??/*/0/*")));
    }
  }

  private static boolean has(FileSystem hadoop, Path pattern) {
    return TestSpark.io(() -> hadoop.globStatus(pattern)).length > 0;
  }

  /** Spark's settings, of which the later of one name counts. */
  private static List<String> settings(TestStore store, String properties) {
    String all =
        (USUAL.get(store) + " " + properties)
            .replace("$KEYS", S3_KEYS)
            .replace("$MINIO", URI.create(S3.variable("ENDPOINT")).getAuthority())
            .replace("$BUCKET", S3.variable("BUCKET"))
            .replace("$ACCESS", S3.variable("ACCESS_KEY"))
            .replace("$SECRET", S3.variable("SECRET_KEY"))
            .replace("$AZURITE", URI.create(AZURE.variable("ENDPOINT")).getAuthority())
            .replace("$HOST", URI.create(AZURE.root()).getHost())
            .replace("$KEY", AZURE.variable("ACCOUNT_KEY"))
            .replace("$SAS", AZURE.variable("SAS_TOKEN"))
            .replace("$WRONG", "d3Jvbmcta2V5");
    List<String> settings = new ArrayList<>();
    Stream.of(all.split("\\s+")).forEach(pair -> settings.add("spark.hadoop." + pair));
    settings.add(ClientSettings.PREFIX + "root=" + store.root());
    settings.add(ClientSettings.PREFIX + "inline.size=0");
    return settings;
  }

  private static SparkConf conf(List<String> settings) {
    SparkConf conf = new SparkConf(false);
    settings.stream().map(pair -> pair.split("=", 2)).forEach(pair -> conf.set(pair[0], pair[1]));
    return conf;
  }

  private static FileSystem open(TestStore store, List<String> settings) throws IOException {
    return FileSystem.newInstance(URI.create(store.root()), SparkDefaults.hadoop(conf(settings)));
  }

  private static void writeWithHadoop(TestStore store, List<String> settings) throws IOException {
    try (FileSystem hadoop = open(store, settings)) {
      Path file = new Path("/written-by-hadoop");
      try (var out = hadoop.create(file)) {
        out.writeUTF("text");
      }
      try (var in = hadoop.open(file)) {
        assertEquals("text", in.readUTF());
      }
      assertTrue(hadoop.delete(file, false));
    }
  }

  private static void checkWithPlugin(List<String> settings) {
    SparkConf conf = conf(settings);
    Map<String, String> properties = DriverHadoop.capture(conf, Map.of());
    try (Client client =
        new Client(
            ClientSettings.from(
                conf, new File[0], Option.empty(), () -> DriverHadoop.configuration(properties)))) {
      client.check();
    }
  }

  /** What the command prints, with these settings as its spark-defaults.conf. */
  private String command(List<String> settings, int exitCode, String... arguments)
      throws IOException, InterruptedException {
    Files.write(folder.resolve("spark-defaults.conf"), settings);
    ProcessBuilder command =
        new ProcessBuilder(System.getProperty("dovetail.top") + "/target/debug/dovetail");
    command.command().addAll(List.of(arguments));
    command.environment().clear();
    command.environment().put("SPARK_CONF_DIR", folder.toString());
    // Should the file be passed over, nothing may go to Amazon.
    command.environment().put("AWS_ENDPOINT_URL", AZURE.variable("ENDPOINT"));
    Process process = command.redirectErrorStream(true).start();
    String printed = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertEquals(exitCode, process.waitFor(), printed);
    return printed;
  }
}
