package io.dovetail.spark.conf;

import io.dovetail.Client;
import io.dovetail.spark.compat.SparkProcess;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.spark.SparkConf;

/** Lets the library into a Kerberized HDFS as the job's user. It cannot see the JVM's login. */
public final class HdfsLogin {
  private TokenFile tokenFile;

  /** Adds defaults to the library's settings, or keeps the container's tokens current. */
  public void share(SparkConf conf, Map<String, String> settings) {
    if (tokenFile != null || !usesHdfs(settings) || !UserGroupInformation.isSecurityEnabled()) {
      return;
    }
    try {
      UserGroupInformation user = UserGroupInformation.getCurrentUser();
      boolean isDriver = SparkProcess.isDriver();
      // A client's token file is the user's own, and outlives the job and its tokens.
      boolean isClient = isDriver && conf.get("spark.submit.deployMode", "client").equals("client");
      Optional<Path> file = isClient ? Optional.empty() : TokenFile.ofContainer();
      if (file.isPresent()) {
        tokenFile = new TokenFile(file.get(), user);
      } else if (isDriver) {
        addDriversLogin(conf, user, settings);
      }
    } catch (IOException e) {
      throw new UncheckedIOException("Dovetail cannot find the job's Hadoop credentials", e);
    }
  }

  public void close() {
    if (tokenFile != null) {
      tokenFile.close();
    }
  }

  private static boolean usesHdfs(Map<String, String> settings) {
    Map<String, String> resolved = Client.resolve(settings);
    return Stream.of("root", "draining-root", "trace.root")
        .anyMatch(
            name -> resolved.getOrDefault(name, "").toLowerCase(Locale.ROOT).contains("hdfs:"));
  }

  private static void addDriversLogin(
      SparkConf conf, UserGroupInformation user, Map<String, String> settings) {
    if (conf.contains("spark.kerberos.keytab") && conf.contains("spark.kerberos.principal")) {
      String keytab = conf.get("spark.kerberos.keytab").replaceFirst("^local:", "file:");
      settings.put(ClientSettings.DEFAULT + "hdfs.keytab", keytab);
      settings.put(ClientSettings.DEFAULT + "hdfs.principal", conf.get("spark.kerberos.principal"));
    }
    // With --proxy-user, the ticket is another user's than the executors' tokens.
    if (user.getRealUser() != null) {
      settings.put(ClientSettings.DEFAULT + "hdfs.user", user.getUserName());
    }
  }
}
