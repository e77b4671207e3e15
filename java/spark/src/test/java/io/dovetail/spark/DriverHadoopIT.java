package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.dovetail.Client;
import io.dovetail.spark.compat.DriverLink;
import io.dovetail.spark.conf.ClientSettings;
import io.dovetail.spark.conf.DriverHadoop;
import io.dovetail.testing.S3Server;
import java.io.File;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;
import scala.Option;

/**
 * Which of Hadoop's secrets the driver hands out. Executors inherit the settings that begin with
 * "spark.hadoop.", but not those that begin with "fs.".
 */
class DriverHadoopIT {
  private static final String SECRET = "dovetail-test-secret";
  private static final List<String> OTHERS =
      List.of(
          "fs.s3a.bucket.payroll.access.key=hidden-1",
          "fs.s3a.bucket.payroll.secret.key=hidden-2",
          "fs.azure.account.key.acct.dfs.core.windows.net=hidden-3",
          "fs.gs.auth.client.secret=hidden-4",
          "fs.s3a.access.key=hidden-5",
          "fs.s3a.secret.key=hidden-6");

  @Test
  void onlyTheSecretsOfTheRootsBucket() {
    assertEquals(List.of(SECRET), secretsHandedOut("fs.s3a.bucket.shuffle.%s.key"));
  }

  @Test
  void noneThatExecutorsHaveInSparksSettings() {
    assertEquals(List.of(), secretsHandedOut("spark.hadoop.fs.s3a.bucket.shuffle.%s.key"));
  }

  @Test
  void noneIfDovetailHasKeysOfItsOwn() {
    assertEquals(List.of(), secretsHandedOut(".s3.%s-key"));
  }

  private static List<String> secretsHandedOut(String keyName) {
    try (S3Server server = new S3Server()) {
      Stream<String> own =
          Arrays.stream(S3Settings.of(server))
              .map(setting -> setting.replace(".s3.endpoint", "fs.s3a.endpoint"))
              .map(setting -> setting.replace(".s3.access-key", keyName.formatted("access")))
              .map(setting -> setting.replace(".s3.secret-key", keyName.formatted("secret")));
      String[] settings = Stream.concat(own, OTHERS.stream()).toArray(String[]::new);
      try (TestSpark spark = TestSpark.local(settings)) {
        Numbers.assertComplete(1, Numbers.shuffled(spark, 1, 1).collect());
        // What an executor gathers gives it the driver's keys.
        Configuration fetched =
            DriverHadoop.configuration(new DriverHadoop(spark.context.getConf()).fetch());
        Map<String, String> onExecutor =
            ClientSettings.from(
                spark.context.getConf(), new File[0], Option.empty(), () -> fetched);
        assertEquals(SECRET, Client.resolve(onExecutor).get("s3.secret-key"));
        Object[] names =
            Arrays.stream(settings)
                .map(setting -> setting.split("=")[0].replace("spark.hadoop.", ""))
                .toArray();
        return Stream.of(new Object[0], names)
            .flatMap(question -> ask(question).values().stream())
            .filter(value -> value.equals(SECRET) || value.startsWith("hidden-"))
            .distinct()
            .toList();
      }
    }
  }

  @SuppressWarnings("unchecked")
  private static Map<String, String> ask(Object[] question) {
    return (Map<String, String>) new DriverLink("dovetail-hadoop").ask(question);
  }
}
