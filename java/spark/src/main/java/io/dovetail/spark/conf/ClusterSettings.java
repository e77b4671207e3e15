package io.dovetail.spark.conf;

import io.dovetail.spark.compat.SparkDefaults;
import io.dovetail.spark.conf.HadoopSettings.Found;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeSet;

/** Reads the settings of HDFS and Alluxio, which know their users by name. */
final class ClusterSettings {
  /** The properties that the library's HDFS client reads. */
  static final String HDFS_PROPERTIES =
      "fs[.](defaultFS|permissions[.]umask-mode)"
          + "|hadoop[.]security[.](authentication|token[.]service[.]use_ip)"
          + "|dfs[.](nameservices|replication|data[.]transfer[.]protection)"
          + "|dfs[.](ha[.]namenodes|namenode[.]rpc-address)[.].*"
          + "|dfs[.]client[.](use[.]datanode[.]hostname|failover[.]resolve.*"
          + "|block[.]write[.]replace-datanode-on-failure[.].*)";

  private final HadoopSettings settings;

  ClusterSettings(HadoopSettings settings) {
    this.settings = settings;
  }

  void addHdfs() {
    // Files that the user names may describe another cluster than the job's.
    if (!settings.given.containsKey("hdfs.config")) {
      Set<String> names = new TreeSet<>();
      settings.hadoop.forEach(property -> names.add(property.getKey()));
      names.removeIf(name -> !name.matches(HDFS_PROPERTIES));
      StringJoiner pairs = new StringJoiner(";");
      names.forEach(
          name -> pairs.add(name + "=" + settings.hadoop.get(name).replaceAll("\\s", "")));
      settings.put("hdfs.properties", new Found(pairs.toString(), String.join(" ", names)));
    }
    // Under Kerberos, the ticket says who the user is.
    if (settings
        .hadoop
        .get("hadoop.security.authentication", "simple")
        .equalsIgnoreCase("simple")) {
      settings.put("hdfs.user", sparkUser());
    }
  }

  void addAlluxio() {
    Found user = settings.plain("alluxio.security.login.username");
    settings.put("alluxio.user", user != null ? user : sparkUser());
  }

  /** The same in the driver and in executors, whatever account their processes run under. */
  private static Found sparkUser() {
    return new Found(SparkDefaults.user(), "the job's user");
  }
}
