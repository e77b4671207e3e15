package io.dovetail.spark.conf;

import io.dovetail.spark.compat.Daemons;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.Collections;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Copies the HDFS tokens that Spark renews into the container's token file.
 *
 * <p>The library's HDFS client takes tokens only from that file, and Spark gives new ones only to
 * the JVM, with no event to listen for.
 */
final class TokenFile {
  private static final Logger LOG = LoggerFactory.getLogger(TokenFile.class);
  private static final String KIND = "HDFS_DELEGATION_TOKEN";

  private final Path file;
  private final UserGroupInformation user;
  private final ScheduledExecutorService timer =
      Executors.newSingleThreadScheduledExecutor(Daemons.named("dovetail-tokens"));
  private Set<Token<?>> copied = Collections.emptySet();
  private boolean isFailing;

  /** The file that Hadoop's variable names, if it lies in this process's own working folder. */
  static Optional<Path> ofContainer() throws IOException {
    String name = System.getenv(UserGroupInformation.HADOOP_TOKEN_FILE_LOCATION);
    if (name == null || !Files.isRegularFile(Paths.get(name))) {
      return Optional.empty();
    }
    Path file = Paths.get(name).toAbsolutePath();
    return Files.isSameFile(file.getParent(), Paths.get("."))
        ? Optional.of(file)
        : Optional.empty();
  }

  TokenFile(Path file, UserGroupInformation user) {
    this.file = file;
    this.user = user;
    update();
    timer.scheduleWithFixedDelay(this::update, 1, 1, TimeUnit.SECONDS);
  }

  void close() {
    timer.shutdown();
  }

  private void update() {
    try {
      Set<Token<?>> current =
          user.getCredentials().getAllTokens().stream()
              .filter(token -> token.getKind().toString().equals(KIND))
              .collect(Collectors.toSet());
      if (!current.equals(copied)) {
        copy(current);
        copied = current;
      }
      isFailing = false;
    } catch (IOException | RuntimeException e) {
      if (!isFailing) {
        LOG.warn("Dovetail cannot put new HDFS tokens in {}, and will keep trying", file, e);
      }
      isFailing = true;
    }
  }

  private void copy(Set<Token<?>> tokens) throws IOException {
    Credentials stored = Credentials.readTokenStorageFile(file.toFile(), new Configuration(false));
    if (stored.getAllTokens().containsAll(tokens)) {
      return;
    }
    tokens.forEach(token -> stored.addToken(token.getService(), token));
    // Only its owner can read a temporary file, and the move shows nobody half of it.
    Path draft = Files.createTempFile(file.getParent(), ".dovetail-", ".tokens");
    try {
      try (DataOutputStream output = new DataOutputStream(Files.newOutputStream(draft))) {
        stored.writeTokenStorageToStream(output);
      }
      // Hadoop's checksum of the old contents.
      Files.deleteIfExists(file.resolveSibling("." + file.getFileName() + ".crc"));
      Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(draft);
    }
    LOG.info("Dovetail put Spark's new HDFS tokens in {}", file);
  }
}
