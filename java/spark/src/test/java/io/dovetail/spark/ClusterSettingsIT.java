package io.dovetail.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import io.dovetail.testing.Await;
import io.dovetail.testing.S3Server;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

/** What executors in other processes learn from the driver. */
class ClusterSettingsIT {
  @Test
  void anExecutorUsesTheKeysInHadoopsSettingsAndTheDriverKeepsNoThread() {
    try (S3Server server = new S3Server()) {
      String[] settings =
          Arrays.stream(S3Settings.of(server))
              .map(setting -> setting.replace(".s3.endpoint", "spark.hadoop.fs.s3a.endpoint"))
              .map(
                  setting ->
                      setting.replaceFirst("^[.]s3[.](.*)-key", "spark.hadoop.fs.s3a.$1.key"))
              // Executors inherit the access key, but must ask for this.
              .map(setting -> setting.replace("spark.hadoop.fs.s3a.secret", "fs.s3a.secret"))
              .toArray(String[]::new);
      try (TestSpark spark = TestSpark.cluster(1, 1, settings)) {
        long puts = server.count("put");
        Numbers.assertComplete(3, Numbers.shuffled(spark, 3, 2).collect());
        assertEquals(puts + 3, server.count("put"));
        assertFalse(hasNoEndpointThread());
      }
    }
    Await.until("the endpoint's thread ends", ClusterSettingsIT::hasNoEndpointThread);
  }

  private static boolean hasNoEndpointThread() {
    return Thread.getAllStackTraces().keySet().stream()
        .noneMatch(thread -> thread.getName().equals("dovetail-hadoop"));
  }
}
