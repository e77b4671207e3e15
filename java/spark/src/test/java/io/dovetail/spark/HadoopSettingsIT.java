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
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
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
import scala.Option;

/**
 * What Dovetail takes from Hadoop's settings. In the tables, a leading dot stands for Dovetail's
 * prefix, KEYS for Hadoop's general S3 keys, and HOST for an Azure account's host.
 */
class HadoopSettingsIT {
  private static final String KEYS = "fs.s3a.access.key=hidden-a fs.s3a.secret.key=hidden-s";
  private static final String HOST = "acct.dfs.core.windows.net";

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          spark.app.name=nothing-set | identity=machine
          KEYS | access-key=hidden-a secret-key=hidden-s
          KEYS fs.s3a.session.token=t | access-key=hidden-a secret-key=hidden-s session-token=t
          KEYS fs.s3a.session.token=t fs.s3a.bucket.one.access.key=b fs.s3a.bucket.one.secret.key=c \
            | access-key=b secret-key=c
          KEYS fs.s3a.bucket.two.access.key=b fs.s3a.bucket.two.endpoint=other \
            | access-key=hidden-a secret-key=hidden-s
          fs.s3a.endpoint=minio:9000 fs.s3a.connection.ssl.enabled=false fs.s3a.path.style.access=TRUE \
            | endpoint=http://minio:9000 path-style=TRUE identity=machine
          fs.s3a.endpoint=a fs.s3a.bucket.one.endpoint=b fs.s3a.endpoint.region=auto \
            | endpoint=https://b path-style=false region=auto identity=machine
          fs.s3a.endpoint=http://127.0.0.1:9 | endpoint=http://127.0.0.1:9 identity=machine
          fs.s3a.endpoint.region=eu-west-1 | region=eu-west-1 identity=machine
          fs.s3a.cross.region.access.enabled=false | follow-region=false identity=machine
          fs.s3a.proxy.host=p fs.s3a.proxy.port=3128 .s3.profile=a | proxy=http://p:3128 profile=a
          fs.s3a.proxy.host=p fs.s3a.bucket.one.proxy.host= .s3.profile=a \
            | proxy=none profile=a
          fs.s3a.proxy.host=p fs.s3a.proxy.ssl.enabled=true fs.s3a.proxy.username=u \
            fs.s3a.bucket.one.proxy.password=a@b/c .s3.profile=a \
            | proxy=https://u:a%40b%2Fc@p profile=a
          KEYS fs.s3a.aws.credentials.provider=x.InstanceProfileCredentialsProvider | identity=instance
          KEYS fs.s3a.session.token=t fs.s3a.aws.credentials.provider=x.SimpleAWSCredentialsProvider \
            | access-key=hidden-a secret-key=hidden-s
          KEYS fs.s3a.aws.credentials.provider=x.IAMInstanceCredentialsProvider,x.SimpleAWSCredentialsProvider \
            | identity=machine
          fs.s3a.aws.credentials.provider=x.ProfileAWSCredentialsProvider fs.s3a.auth.profile.name=p \
            | profile=p
          KEYS fs.s3a.assumed.role.arn=unused | access-key=hidden-a secret-key=hidden-s
          KEYS fs.s3a.aws.credentials.provider=x.AssumedRoleCredentialProvider \
            fs.s3a.assumed.role.arn=arn:aws:iam::123456789012:role/r fs.s3a.assumed.role.session.name=job \
            fs.s3a.assumed.role.sts.endpoint=127.0.0.1:9 \
            | access-key=hidden-a secret-key=hidden-s role-arn=arn:aws:iam::123456789012:role/r \
              role-session-name=job sts-endpoint=https://127.0.0.1:9
          fs.s3a.server-side-encryption-algorithm=SSE-KMS fs.s3a.encryption.key=k \
            fs.s3a.create.storage.class=intelligent_tiering \
            | sse=SSE-KMS sse-key=k storage-class=intelligent_tiering identity=machine
          fs.s3a.encryption.algorithm=SSE-KMS fs.s3a.encryption.key=k .s3.sse=AES256 \
            | sse=AES256 identity=machine
          KEYS fs.s3a.session.token=t fs.s3a.endpoint.region=r .s3.access-key=b .s3.secret-key=c \
            | access-key=b secret-key=c region=r
          KEYS fs.s3a.endpoint=tables .s3.endpoint=http://shuffle | endpoint=http://shuffle
          fs.s3a.aws.credentials.provider=com.example.Own .s3.profile=p | profile=p
          KEYS .use-hadoop-settings=No |
          KEYS .root=/shuffle |
          KEYS .root=/shuffle .trace.root=s3a://two/debug | access-key=hidden-a secret-key=hidden-s
          KEYS .trace.root=s3a://two/debug fs.s3a.bucket.two.endpoint=other \
            | access-key=hidden-a secret-key=hidden-s
          KEYS .root=s3://one/a,s3://two/b | access-key=hidden-a secret-key=hidden-s
          """)
  void s3(String given, String expected) {
    assertEquals(pairs(expected), taken("s3", ".root=s3a://one/shuffle " + given));
    assertExecutorsAgree(".root=s3a://one/shuffle " + given);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          fs.azure.account.key=all fs.azure.account.key.HOST=own | account-key=own
          fs.azure.account.key.other.dfs.core.windows.net=k |
          fs.azure.account.key.acct.blob.core.windows.net=k | account-key=k
          .root=az://box/a .azure.account=acct fs.azure.account.key.HOST=k | account=acct account-key=k
          .root=wasbs://box@acct.blob.core.windows.net/a fs.azure.sas.box.acct.blob.core.windows.net=s \
            | sas-token=s
          fs.azure.account.auth.type.HOST=SAS fs.azure.sas.fixed.token.HOST=s fs.azure.account.key=k \
            | sas-token=s
          fs.azure.account.auth.type=OAuth fs.azure.account.oauth.provider.type=x.ClientCredsTokenProvider \
            fs.azure.account.oauth2.client.id=i fs.azure.account.oauth2.client.secret.HOST=s \
            fs.azure.account.oauth2.client.endpoint=https://login.example/t/oauth2/v2.0/token \
            | client-id=i client-secret=s tenant-id=t authority=https://login.example
          fs.azure.account.auth.type=OAuth fs.azure.account.oauth.provider.type=x.MsiTokenProvider \
            fs.azure.account.oauth2.client.id=i | client-id=i identity=machine
          fs.azure.account.auth.type=OAuth fs.azure.account.oauth.provider.type=x.WorkloadIdentityTokenProvider \
            fs.azure.account.oauth2.client.id=i fs.azure.account.oauth2.msi.tenant=t \
            fs.azure.account.oauth2.token.file=/f | client-id=i tenant-id=t token-file=/f
          fs.azure.account.key=k .azure.sas-token=s | sas-token=s
          """)
  void azure(String given, String expected) {
    assertEquals(pairs(expected), taken("azure", ".root=abfss://box@HOST/shuffle " + given));
    assertExecutorsAgree(".root=abfss://box@HOST/shuffle " + given);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          google.cloud.auth.service.account.json.keyfile=/k.json | credentials-file=/k.json
          fs.gs.auth.type=SERVICE_ACCOUNT_JSON_KEYFILE fs.gs.auth.service.account.json.keyfile=/k.json \
            fs.gs.storage.root.url=http://127.0.0.1:9/ | credentials-file=/k.json endpoint=http://127.0.0.1:9/
          google.cloud.auth.type=SERVICE_ACCOUNT_JSON_KEYFILE fs.gs.auth.service.account.json.keyfile=/k.json \
            | credentials-file=/k.json
          fs.gs.auth.type=COMPUTE_ENGINE fs.gs.auth.service.account.json.keyfile=/k.json | identity=machine
          fs.gs.auth.type=APPLICATION_DEFAULT |
          fs.gs.proxy.address=p:3128 fs.gs.proxy.username=u fs.gs.proxy.password=s \
            | proxy=http://u:s@p:3128 identity=machine
          """)
  void google(String given, String expected) {
    assertEquals(pairs(expected), taken("gcs", ".root=gs://bucket/shuffle " + given));
    assertExecutorsAgree(".root=gs://bucket/shuffle " + given);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          fs.s3a.aws.credentials.provider=com.example.Own | com.example.Own
          KEYS fs.s3a.bucket.one.access.key=hidden-b | fs.s3a.bucket.one.secret.key is not
          fs.s3a.aws.credentials.provider=x.AssumedRoleCredentialProvider | needs fs.s3a.assumed.role.arn
          fs.s3a.encryption.algorithm=CSE-KMS | spark.io.encryption.enabled
          KEYS .root=s3://one/a,s3://two/b fs.s3a.bucket.two.access.key=hidden-b \
            fs.s3a.bucket.two.secret.key=hidden-c | does not hold for every root
          .root=abfs://box@HOST/a fs.azure.account.auth.type=Custom | fs.azure.account.auth.type
          .root=abfs://box@HOST/a fs.azure.account.auth.type=OAuth | needs fs.azure.account.oauth.provider
          .root=gs://b/a fs.gs.auth.impersonation.service.account=x | impersonation
          fs.s3a.proxy.port=3128 | needs fs.s3a.proxy.host
          fs.s3a.proxy.host=p fs.s3a.proxy.password=hidden-p | fs.s3a.proxy.password
          fs.s3a.proxy.host=p fs.s3a.proxy.domain=corp | NTLM
          """)
  void whatCannotBeFollowedIsRefusedByName(String given, String cause) {
    String message =
        assertThrows(IllegalArgumentException.class, () -> taken("s3", ".root=s3://one " + given))
            .getMessage();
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
    if (text != null) {
      Arrays.stream(text.trim().split("\\s+"))
          .map(pair -> pair.split("=", 2))
          .forEach(pair -> pairs.put(pair[0], pair[1]));
    }
    return pairs;
  }
}
