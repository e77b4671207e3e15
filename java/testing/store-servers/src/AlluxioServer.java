import alluxio.AlluxioURI;
import alluxio.cli.Format;
import alluxio.client.file.FileSystem;
import alluxio.client.file.URIStatus;
import alluxio.conf.Configuration;
import alluxio.conf.PropertyKey;
import alluxio.exception.AlluxioException;
import alluxio.exception.FileDoesNotExistException;
import alluxio.grpc.SetAttributePOptions;
import alluxio.master.AlluxioMasterProcess;
import alluxio.proxy.ProxyProcess;
import alluxio.security.authorization.Mode;
import alluxio.worker.WorkerProcess;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Alluxio's master, worker and proxy in one JVM, over a local folder, with one top folder. */
final class AlluxioServer {
  private static final int START_MILLIS = 600_000;

  private final FileSystem files = FileSystem.Factory.create();

  public static void main(String[] arguments) {
    try {
      Path folder = Path.of(arguments[0]);
      configure(folder);
      Format.format(Format.Mode.MASTER, Configuration.global());
      start(AlluxioMasterProcess.Factory.create());
      start(WorkerProcess.Factory.create());
      start(ProxyProcess.Factory.create());
      new AlluxioServer().serve(folder);
    } catch (Exception | LinkageError e) {
      fail(e);
    }
  }

  private static void fail(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  private static void configure(Path folder) throws IOException {
    // The check would call Alluxio's makers and the clouds' metadata addresses.
    set("master.update.check.enabled", false);
    set("home", folder);
    set("web.ui.enabled", false);
    set("user.hostname", "127.0.0.1");
    for (String server : List.of("master", "master.web", "worker", "worker.web", "proxy.web")) {
      set(server + ".hostname", "127.0.0.1");
      set(server + ".bind.host", "127.0.0.1");
    }
    List<ServerSocket> taken = new ArrayList<>();
    for (String use :
        List.of("master.rpc", "master.web", "worker.rpc", "worker.web", "proxy.web")) {
      ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
      set(use + ".port", socket.getLocalPort());
      taken.add(socket);
    }
    for (ServerSocket socket : taken) {
      socket.close();
    }
    set("master.journal.type", "UFS");
    set("master.journal.folder", Files.createDirectory(folder.resolve("journal")));
    set("master.journal.tailer.shutdown.quiet.wait.time", "50ms");
    set("master.metastore", "HEAP");
    set("master.worker.connect.wait.time", "0s");
    set("master.mount.table.root.ufs", Files.createDirectory(folder.resolve("under")));
    set("worker.tieredstore.level0.alias", "SSD");
    set("worker.tieredstore.level0.dirs.mediumtype", "SSD");
    set("worker.tieredstore.level0.dirs.path", Files.createDirectory(folder.resolve("cache")));
    set("worker.tieredstore.level0.dirs.quota", "4GB");
    set("user.block.size.bytes.default", "4MB");
    if (Configuration.getBoolean(PropertyKey.MASTER_UPDATE_CHECK_ENABLED)) {
      throw new IllegalStateException("Alluxio's update check is still on");
    }
  }

  private static void set(String name, Object value) {
    System.setProperty("alluxio." + name, value.toString());
  }

  private static void start(alluxio.Process process) {
    Runnable run =
        () -> {
          try {
            process.start();
          } catch (Exception | LinkageError e) {
            fail(e);
          }
        };
    new Thread(run).start();
    if (!process.waitForReady(START_MILLIS)) {
      throw new IllegalStateException(process + " did not start");
    }
  }

  private void serve(Path folder) throws IOException, AlluxioException {
    files.createDirectory(new AlluxioURI("/shuffle"));
    Control control = new Control();
    control.answer("leaves", path -> leaves(path.get(0), ""));
    control.obey("delete", path -> files.delete(new AlluxioURI(path.get(0))));
    control.obey("cut", given -> cut(given.get(0), Integer.parseInt(given.get(1))));
    control.obey("make-folder", given -> makeFolder(given.get(0), given.get(1)));
    control.announce(
        folder,
        "DOVETAIL_TEST_ALLUXIO_",
        Map.of(
            "URL",
            "alluxio://127.0.0.1:" + Configuration.getInt(PropertyKey.MASTER_RPC_PORT),
            "ENDPOINT",
            "http://127.0.0.1:" + Configuration.getInt(PropertyKey.PROXY_WEB_PORT)));
  }

  /** The files and the empty folders below a folder. */
  private List<String> leaves(String folder, String prefix) throws IOException, AlluxioException {
    List<String> found = new ArrayList<>();
    List<URIStatus> entries;
    try {
      entries = files.listStatus(new AlluxioURI(folder));
    } catch (FileDoesNotExistException gone) {
      return found;
    }
    for (URIStatus entry : entries) {
      String name = prefix + entry.getName();
      found.addAll(entry.isFolder() ? leaves(entry.getPath(), name + "/") : List.of(name));
    }
    return entries.isEmpty() && !prefix.isEmpty() ? List.of(prefix) : found;
  }

  private void cut(String path, int length) throws IOException, AlluxioException {
    AlluxioURI file = new AlluxioURI(path);
    byte[] start;
    try (InputStream in = files.openFile(file)) {
      start = in.readNBytes(length);
    }
    files.delete(file);
    try (OutputStream out = files.createFile(file)) {
      out.write(start);
    }
  }

  private void makeFolder(String path, String octal) throws IOException, AlluxioException {
    Mode mode = new Mode(Short.parseShort(octal, 8));
    files.createDirectory(new AlluxioURI(path));
    files.setAttribute(
        new AlluxioURI(path), SetAttributePOptions.newBuilder().setMode(mode.toProto()).build());
  }
}
