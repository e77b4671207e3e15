package io.dovetail.spark.conf;

import io.dovetail.spark.compat.DriverEndpoint;
import io.dovetail.spark.compat.DriverLink;
import io.dovetail.spark.compat.SparkDefaults;
import io.dovetail.spark.compat.SparkProcess;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import scala.Tuple2;

/**
 * The driver's Hadoop properties for the roots' stores. Executors ask for them, since Spark's own
 * tasks also get them from the driver, and an executor may have no core-site.xml. They stay out of
 * Spark's settings, which the UI shows.
 *
 * <p>The driver offers only what its own client needed. An executor first gets a digest of each,
 * and then asks for the values that it lacks.
 */
public final class DriverHadoop implements HadoopSettings.Source {
  private static final String NAME = "dovetail-hadoop";
  private static final String INHERITED = "spark.hadoop.";

  /** These say how to reach HDFS and the credential stores, and hold no secret. */
  private static final Pattern ALWAYS_NEEDED =
      Pattern.compile(
          "hadoop[.]security[.]credential[.](provider[.]path|clear-text-fallback)"
              + "|hadoop[.]security[.]credstore[.]java-keystore-provider[.]password-file"
              + "|dfs[.]client[.]failover[.].*|"
              + ClusterSettings.HDFS_PROPERTIES);

  private static final Pattern WANTED =
      Pattern.compile(
          "(fs[.](s3a|azure|gs)|google[.]cloud[.]auth)[.].*"
              + "|alluxio[.]security[.]login[.]username|"
              + ALWAYS_NEEDED.pattern());

  private final SparkConf conf;
  private final Map<String, String> offered = new ConcurrentHashMap<>();

  /** Empty on an executor. */
  private Map<String, String> captured = Collections.emptyMap();

  public DriverHadoop(SparkConf conf) {
    this.conf = conf;
  }

  /** Call it once in the driver, before any executor does. */
  @Override
  public Configuration get() {
    if (!SparkProcess.isDriver()) {
      return configuration(fetch());
    }
    captured = capture(conf, System.getenv());
    captured.keySet().stream()
        .filter(name -> ALWAYS_NEEDED.matcher(name).matches())
        .forEach(this::needs);
    DriverEndpoint.answering(NAME, this::answer);
    return configuration(captured);
  }

  @Override
  public void needs(String property) {
    if (captured.containsKey(property)) {
      offered.put(property, captured.get(property));
    }
  }

  /** With no names, the digests. Otherwise the values, but for those that executors inherit. */
  private Map<String, String> answer(Object[] names) {
    List<Object> asked = Arrays.asList(names);
    Map<String, String> answer = new HashMap<>();
    offered.forEach(
        (name, value) -> {
          if (asked.isEmpty()) {
            answer.put(name, digest(name, value));
          } else if (asked.contains(name) && !value.equals(inherited(name))) {
            answer.put(name, value);
          }
        });
    return answer;
  }

  /** What an executor needs, from its own settings, files and variables where they agree. */
  public Map<String, String> fetch() {
    DriverLink driver = new DriverLink(NAME);
    Configuration own = SparkDefaults.hadoop(conf);
    Map<String, String> digests = ask(driver, new Object[0]);
    Map<String, String> properties = new HashMap<>();
    digests.forEach(
        (name, digest) ->
            Stream.of(inherited(name), own.get(name))
                .filter(value -> value != null && digest(name, value).equals(digest))
                .forEach(value -> properties.put(name, value)));
    Object[] lacking =
        digests.keySet().stream().filter(name -> !properties.containsKey(name)).toArray();
    if (lacking.length > 0) {
      properties.putAll(ask(driver, lacking));
    }
    return properties;
  }

  private String inherited(String name) {
    return conf.get(INHERITED + name, null);
  }

  @SuppressWarnings("unchecked")
  private static Map<String, String> ask(DriverLink driver, Object[] names) {
    return (Map<String, String>) driver.ask(names);
  }

  private static String digest(String name, String value) {
    return DigestUtils.sha256Hex(name + "=" + value);
  }

  public static Map<String, String> capture(SparkConf conf, Map<String, String> environment) {
    // Hadoop does this too, but only when it first opens HDFS.
    Configuration.addDefaultResource("hdfs-site.xml");
    Configuration hadoop = SparkDefaults.hadoop(conf);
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
  public static Configuration configuration(Map<String, String> properties) {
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
