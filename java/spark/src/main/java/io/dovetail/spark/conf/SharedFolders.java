package io.dovetail.spark.conf;

import io.dovetail.Client;
import io.dovetail.spark.compat.Daemons;
import io.dovetail.spark.compat.DriverEndpoint;
import io.dovetail.spark.compat.DriverLink;
import io.dovetail.spark.compat.SparkProcess;
import io.dovetail.spark.compat.Tasks;
import io.dovetail.spark.compat.Unchecked;
import java.io.IOException;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Refuses a folder root that is not the driver's folder. Its outputs would seem lost to other
 * executors, and nobody would delete them.
 *
 * <p>The executor makes an empty file there, and the driver looks for it. The name is new, so no
 * cache of a network file system has an old answer. Any other fault is the library's to report.
 */
public final class SharedFolders {
  private static final Logger LOG = LoggerFactory.getLogger(SharedFolders.class);
  private static final String NAME = "dovetail-folders";
  private static final int PATIENCE_SECONDS = 20;

  /** By their text in the setting, since each process has its own home folder. */
  private final Map<String, Path> roots;

  private volatile boolean isSettled;

  /** The latest, which the tasks that wait share. */
  private FutureTask<String> search;

  /** Make it in the driver before any executor does. */
  public SharedFolders(SparkConf conf, Map<String, String> settings) {
    roots = foldersIn(Client.resolve(settings).get("root"));
    isSettled = roots.isEmpty() || SparkProcess.isDriver();
    if (!roots.isEmpty() && SparkProcess.isDriver() && !SparkSetup.isLocal(conf)) {
      DriverEndpoint.answering(NAME, asked -> isUnseen((String) asked[0], (Long) asked[1]));
    }
  }

  /** The library has accepted this list, and relative paths have been refused. */
  private static Map<String, Path> foldersIn(String list) {
    Map<String, Path> folders = new LinkedHashMap<>();
    String home = System.getenv().getOrDefault("HOME", System.getProperty("user.home"));
    for (String item : list.split(",")) {
      String root = item.replaceAll("^[\\s'\"]+|[\\s'\"]+$", "");
      String path = root.replaceFirst("(?i)^file:(//(localhost)?)?", "");
      try {
        if (root.startsWith("~")) {
          folders.put(root, Paths.get(home, root.substring(1)).normalize());
        } else if (path.startsWith("/")) {
          folders.put(root, Paths.get(path.equals(root) ? path : unescape(path)).normalize());
        }
      } catch (InvalidPathException e) {
        // The library can use a name that the JVM's locale cannot spell.
        LOG.warn("Dovetail cannot check that a root is shared: {}", e.getMessage());
      }
    }
    return folders;
  }

  private static String unescape(String path) {
    try {
      return URLDecoder.decode(
          path.replaceAll("%(?!\\p{XDigit}{2})", "%25").replace("+", "%2B"), "UTF-8");
    } catch (IOException noSuchCharset) {
      throw Unchecked.rethrow(noSuchCharset);
    }
  }

  /** After a refusal it looks again, since the folder may have been mounted by then. */
  public void require(TaskContext task) {
    if (isSettled) {
      return;
    }
    try {
      String fault = Tasks.await(search(), task, TimeUnit.SECONDS.toMillis(PATIENCE_SECONDS));
      if (fault != null) {
        throw new IllegalStateException(
            fault
                + ". Mount one shared file system at that path on every machine, or set "
                + ClientSettings.PREFIX
                + "root to a store's URL.");
      }
    } catch (ExecutionException | TimeoutException e) {
      LOG.warn(
          "Dovetail could not tell whether the driver shares {}: {}", roots.values(), e.toString());
    }
    isSettled = true;
  }

  /** On a thread of its own, since a mount that hangs would hold the task's for good. */
  private synchronized Future<String> search() {
    if (search == null || search.isDone()) {
      search = new FutureTask<>(this::findFault);
      Daemons.named(NAME).newThread(search).start();
    }
    return search;
  }

  private String findFault() throws IOException {
    DriverLink driver = new DriverLink(NAME);
    for (String text : roots.keySet()) {
      Path root = roots.get(text);
      long nonce = ThreadLocalRandom.current().nextLong();
      String cause = "the driver cannot see a file that this executor made there";
      Path made = null;
      try {
        made = Files.createFile(probe(root, nonce));
      } catch (NoSuchFileException noRoot) {
        cause = "it exists on the driver's machine, but not on this one";
      } catch (IOException unwritable) {
        continue;
      }
      try {
        if ((Boolean) driver.ask(text, nonce)) {
          return String.format(
              "Dovetail's root %s is not shared between the driver and the executor at %s: %s",
              root, SparkProcess.address(), cause);
        }
      } finally {
        if (made != null) {
          Files.deleteIfExists(made);
        }
      }
    }
    return null;
  }

  /** A root that the driver itself has lost is down, which is no fault of the executor. */
  private boolean isUnseen(String text, long nonce) {
    Path root = roots.get(text);
    return root != null && Files.isDirectory(root) && Files.notExists(probe(root, nonce));
  }

  /** A sweep knows this name, should the executor be killed at this moment. */
  private static Path probe(Path root, long nonce) {
    return root.resolve(String.format("probe-%016x", nonce));
  }
}
