package io.dovetail.spark;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.deploy.SparkHadoopUtil;
import scala.Tuple2;
import scala.reflect.ClassTag$;

/**
 * The driver's Hadoop properties for stores. Executors ask for them, since Spark's own tasks also
 * get them from the driver, and an executor may have no core-site.xml. They stay out of Spark's
 * settings, which the UI shows.
 */
final class DriverHadoop {
  private static final String NAME = "dovetail-hadoop";
  private static final Pattern WANTED =
      Pattern.compile(
          "(fs[.](s3a|azure|gs)|google[.]cloud[.]auth|hadoop[.]security[.]credential)[.].*"
              + "|hadoop[.]security[.]credstore[.].*|alluxio[.]security[.]login[.]username"
              + "|dfs[.]client[.]failover[.].*|"
              + ClusterSettings.HDFS_PROPERTIES);

  private DriverHadoop() {}

  /** Call it once in the driver, before any executor does. */
  static Configuration get(SparkConf conf) {
    if (SparkEnv.get().executorId().equals("driver")) {
      Map<String, String> properties = capture(conf, System.getenv());
      DriverEndpoint.start(NAME, question -> properties);
      return configuration(properties);
    }
    return configuration(
        DriverEndpoint.find(NAME)
            .<Map<String, String>>askSync(new Object[0], ClassTag$.MODULE$.apply(Map.class)));
  }

  static Map<String, String> capture(SparkConf conf, Map<String, String> environment) {
    // Hadoop does this too, but only when it first opens HDFS.
    Configuration.addDefaultResource("hdfs-site.xml");
    Configuration hadoop = SparkHadoopUtil.get().newConfiguration(conf);
    // Spark SQL also passes on the settings that lack the prefix spark.hadoop.
    for (Tuple2<String, String> setting : conf.getAll()) {
      if (WANTED.matcher(setting._1()).matches()) {
        hadoop.set(setting._1(), setting._2());
      }
    }
    Map<String, String> properties = new HashMap<>();
    for (Map.Entry<String, String> property : hadoop) {
      if (WANTED.matcher(property.getKey()).matches()) {
        properties.put(property.getKey(), hadoop.get(property.getKey()));
      }
    }
    // Hadoop's defaults for these would pass for the user's choice.
    for (String name : new String[] {"fs.gs.auth.type", "fs.s3a." + S3aSettings.PROVIDERS}) {
      if (Arrays.equals(hadoop.getPropertySources(name), new String[] {"core-default.xml"})) {
        properties.remove(name);
      }
    }
    // Spark copies AWS variables in one by one, which can pair a token with another's keys.
    if (isSame(properties.get("fs.s3a.access.key"), environment.get("AWS_ACCESS_KEY_ID"))
        != isSame(properties.get("fs.s3a.session.token"), environment.get("AWS_SESSION_TOKEN"))) {
      properties.remove("fs.s3a.session.token");
    }
    return properties;
  }

  private static boolean isSame(String property, String variable) {
    return variable != null && Objects.equals(property, variable);
  }

  /** Without this machine's own files, whose keys could mix with the driver's. */
  static Configuration configuration(Map<String, String> properties) {
    Configuration hadoop = new Configuration();
    new Configuration()
        .forEach(
            property -> {
              if (WANTED.matcher(property.getKey()).matches()) {
                hadoop.unset(property.getKey());
              }
            });
    properties.forEach(hadoop::set);
    return hadoop;
  }
}
