package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.dovetail.Client;
import io.dovetail.spark.conf.ClientSettings;
import io.dovetail.spark.conf.DriverHadoop;
import io.dovetail.spark.conf.HadoopSettings;
import java.io.File;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.alias.CredentialProvider;
import org.apache.hadoop.security.alias.CredentialProviderFactory;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.LogManager;
import org.apache.logging.log4j.core.Logger;
import org.apache.logging.log4j.core.appender.WriterAppender;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import scala.Option;

/**
 * What Dovetail takes from Hadoop's settings. In the cases, a leading dot stands for Dovetail's
 * prefix, KEYS for Hadoop's general S3 keys, and HOST for an Azure account's host.
 */
class HadoopSettingsIT {
  private static final String KEYS = "fs.s3a.access.key=hidden-a fs.s3a.secret.key=hidden-s";
  private static final String HOST = "acct.dfs.core.windows.net";

  @TempDir Path folder;

  static Stream<Object[]> sharedCases() throws IOException {
    return Files.readString(
            Path.of(System.getProperty("dovetail.top"), "tests/hadoop-settings.txt"))
        .replace("\\\n", " ")
        .lines()
        .filter(line -> !line.isEmpty() && !line.startsWith("#"))
        .map(line -> Arrays.stream(line.split("[|]", -1)).map(String::trim).toArray());
  }

  @ParameterizedTest
  @MethodSource("sharedCases")
  void propertiesMeanWhatTheyDoToTheCommand(String kind, String properties, String expected) {
    Map<String, String> roots =
        Map.of("azure", "abfss://box@HOST/shuffle", "gcs", "gs://bucket/shuffle");
    String given = ".root=" + roots.getOrDefault(kind, "s3a://one/shuffle") + " " + properties;
    if (kind.equals("refused")) {
      assertRefused(given, expected);
    } else {
      assertEquals(pairs(expected), taken(kind, given));
      assertExecutorsAgree(given);
    }
  }

  @Test
  void clientSideEncryptionNeedsAnEncryptedShuffle() {
    assertRefused(
        ".root=s3://one fs.s3a.encryption.algorithm=CSE-KMS", "spark.io.encryption.enabled");
  }

  private static void assertRefused(String given, String cause) {
    String message =
        assertThrows(IllegalArgumentException.class, () -> taken("s3", given)).getMessage();
    assertTrue(message.contains(cause) && !message.contains("hidden-"), message);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          x.IAMInstanceCredentialsProvider | AWS_PROFILE=p AWS_WEB_IDENTITY_TOKEN_FILE=/t | machine
          x.WebIdentityTokenFileCredentialsProvider | AWS_WEB_IDENTITY_TOKEN_FILE=/t | web-identity
          x.ContainerCredentialsProvider | AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/c | container
          x.ContainerCredentialsProvider,x.InstanceProfileCredentialsProvider | | instance
          x.DefaultCredentialsProvider | |
          | HOME=/home/ann | machine
          | AWS_PROFILE=p |
          | AWS_WEB_IDENTITY_TOKEN_FILE=/t |
          """)
  void theIdentityIsTheOneThatHadoopAsksFor(String providers, String variables, String expected) {
    SparkConf conf =
        conf(providers == null ? "a=b" : "fs.s3a.aws.credentials.provider=" + providers);
    Configuration hadoop = DriverHadoop.configuration(DriverHadoop.capture(conf, Map.of()));
    var found = HadoopSettings.derive(Map.of("root", "s3://one"), () -> hadoop, pairs(variables));
    assertEquals(expected, HadoopSettings.text(found.get("s3.identity"), null));
  }

  /** ABFS has no proxy settings of its own. */
  @Test
  void theJvmsProxyIsUsedWhereHadoopNamesNone() {
    Map<String, String> properties =
        pairs("https.proxyHost=p https.proxyPort=3128 http.nonProxyHosts=*.internal");
    properties.forEach(System::setProperty);
    try {
      assertEquals("http://p:3128", taken("azure", ".root=abfss://box@HOST/a").get("proxy"));
      assertEquals("http://p:3128", taken("gcs", ".root=gs://b/a").get("proxy"));
      assertEquals("http://p:3128", taken("s3", ".root=s3://one").get("proxy"));
      assertEquals("http://q", taken("s3", ".root=s3://one fs.s3a.proxy.host=q").get("proxy"));
      for (String name : new String[] {"fs.s3a.endpoint", ".s3.endpoint"}) {
        assertFalse(taken("s3", ".root=s3://one " + name + "=s3.internal").containsKey("proxy"));
      }
    } finally {
      properties.keySet().forEach(System::clearProperty);
    }
  }

  @Test
  void theSettingsFileWinsAndMayHoldTheRoot() throws Exception {
    String lines = "root = s3://one/a\ns3.access-key = b\ns3.secret-key = c\nmemory = 7m\n";
    String given = ".settings-file=" + Files.writeString(folder.resolve("own.properties"), lines);
    given += " KEYS fs.s3a.session.token=t fs.s3a.bucket.one.endpoint.region=r";
    assertEquals(pairs("access-key=b secret-key=c region=r"), taken("s3", given));
    assertEquals("7m", resolved(conf(given), Map.of()).get("memory"));
  }

  @Test
  void keysComeFromACredentialStore() throws Exception {
    String store = "localjceks://file" + folder.resolve("keys.jceks");
    Configuration hadoop = new Configuration(false);
    hadoop.set(CredentialProviderFactory.CREDENTIAL_PROVIDER_PATH, store);
    CredentialProvider provider = CredentialProviderFactory.getProviders(hadoop).get(0);
    provider.createCredentialEntry("fs.s3a.access.key", "b".toCharArray());
    provider.createCredentialEntry("fs.s3a.secret.key", "c".toCharArray());
    provider.flush();
    for (String owner : new String[] {"hadoop", "fs.s3a", "fs.s3a.bucket.one"}) {
      String given = ".root=s3://one KEYS " + owner + ".security.credential.provider.path=" + store;
      assertEquals(pairs("access-key=b secret-key=c"), taken("s3", given));
    }
  }

  @Test
  void aTokenIsNeverPairedWithKeysFromElsewhere() {
    SparkConf conf = conf(".root=s3://one KEYS fs.s3a.session.token=t");
    Map<String, String> token = Map.of("AWS_ACCESS_KEY_ID", "other", "AWS_SESSION_TOKEN", "t");
    Map<String, String> keys = Map.of("AWS_ACCESS_KEY_ID", "hidden-a");
    Map<String, String> both = Map.of("AWS_ACCESS_KEY_ID", "hidden-a", "AWS_SESSION_TOKEN", "t");
    assertFalse(resolved(conf, token).containsKey("s3.session-token"));
    assertFalse(resolved(conf, keys).containsKey("s3.session-token"));
    assertEquals("t", resolved(conf, both).get("s3.session-token"));
  }

  @Test
  void hdfsGetsTheJobsNameServiceUnlessItHasFilesOfItsOwn() {
    String given =
        ".root=hdfs://ns/a dfs.ha.namenodes.ns=x,y dfs.namenode.rpc-address.ns.x=h:1 KEYS";
    String properties = taken("hdfs", given).get("properties");
    assertTrue(properties.contains("dfs.ha.namenodes.ns=x,y;"), properties);
    assertTrue(properties.contains("dfs.namenode.rpc-address.ns.x=h:1"), properties);
    assertFalse(properties.contains("hidden-"), properties);
    assertEquals(
        properties + ";a=b", taken("hdfs", given + " .HDFS_properties=a=b").get("properties"));
    assertEquals(
        pairs("config=/etc/other user=" + System.getProperty("user.name")),
        taken("hdfs", given + " .hdfs.config=/etc/other"));
  }

  @Test
  void theLogNamesWhatIsTakenAndShowsNoValue() {
    StringWriter log = new StringWriter();
    WriterAppender appender = WriterAppender.newBuilder().setName("test").setTarget(log).build();
    appender.start();
    Logger logger = (Logger) LogManager.getLogger(ClientSettings.class);
    logger.addAppender(appender);
    logger.setLevel(Level.INFO);
    try {
      taken("s3", ".root=s3://one KEYS fs.s3a.endpoint.region=hidden-r .s3.region=own");
    } finally {
      logger.removeAppender(appender);
    }
    assertEquals(
        "Dovetail takes these settings from Hadoop's: s3.access-key (fs.s3a.access.key),"
            + " s3.secret-key (fs.s3a.secret.key)",
        log.toString().trim());
  }

  /** The settings of one store that count in the end, without the store's prefix. */
  private static Map<String, String> taken(String store, String given) {
    return resolved(conf(given), Map.of()).entrySet().stream()
        .filter(setting -> setting.getKey().startsWith(store + "."))
        .collect(
            Collectors.toMap(s -> s.getKey().substring(store.length() + 1), s -> s.getValue()));
  }

  private static SparkConf conf(String given) {
    SparkConf conf = new SparkConf(false);
    pairs(given.replace("KEYS", KEYS).replace("HOST", HOST))
        .forEach(
            (name, value) ->
                conf.set(
                    name.startsWith(".")
                        ? ClientSettings.PREFIX + name.substring(1)
                        : "spark.hadoop." + name,
                    value));
    return conf;
  }

  private static Map<String, String> resolved(SparkConf conf, Map<String, String> environment) {
    return resolved(conf, DriverHadoop.capture(conf, environment), new HashSet<>());
  }

  private static Map<String, String> resolved(
      SparkConf conf, Map<String, String> properties, Set<String> needed) {
    HadoopSettings.Source source =
        new HadoopSettings.Source() {
          @Override
          public Configuration get() {
            return DriverHadoop.configuration(properties);
          }

          @Override
          public void needs(String property) {
            needed.add(property);
          }
        };
    return Client.resolve(ClientSettings.from(conf, new File[0], Option.empty(), source));
  }

  /** An executor gets only the properties that the driver needed. */
  private static void assertExecutorsAgree(String given) {
    SparkConf conf = conf(given);
    Map<String, String> properties = DriverHadoop.capture(conf, Map.of());
    Set<String> needed = new HashSet<>();
    Map<String, String> onDriver = resolved(conf, properties, needed);
    properties.keySet().retainAll(needed);
    assertEquals(onDriver, resolved(conf, properties, new HashSet<>()));
  }

  /** Of two pairs with one name, the later counts. */
  private static Map<String, String> pairs(String text) {
    Map<String, String> pairs = new TreeMap<>();
    if (text != null && !text.isEmpty()) {
      Arrays.stream(text.trim().split("\\s+"))
          .map(pair -> pair.split("=", 2))
          .forEach(pair -> pairs.put(pair[0], pair[1]));
    }
    return pairs;
  }
}
