import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URI;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.SafeModeAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider;
import org.apache.hadoop.security.UserGroupInformation;

/** Hadoop's mini cluster: a name service of two NameNodes, and three DataNodes. */
final class HdfsServer {
  private static final String SERVICE = "shuffle-ns";

  private final MiniDFSCluster cluster;
  private final DistributedFileSystem files;
  private final List<MiniDFSCluster.DataNodeProperties> stopped = new ArrayList<>();

  /** The second, so that every client has to look for it. */
  private int active = 1;

  public static void main(String[] arguments) {
    try {
      java.nio.file.Path folder = java.nio.file.Path.of(arguments[0]);
      new HdfsServer(folder).serve(folder);
    } catch (Exception | LinkageError e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private HdfsServer(java.nio.file.Path folder) throws IOException {
    Configuration server = new Configuration();
    server.set("dfs.replication", "2");
    // Small enough for ordinary tests to cross the ends of blocks and of listings.
    server.set("dfs.blocksize", "4m");
    server.set("dfs.ls.limit", "5");
    server.set("dfs.heartbeat.interval", "1s");
    server.set("dfs.namenode.redundancy.considerLoad", "false");
    server.set("hadoop.user.group.static.mapping.overrides", "ann=team;bob=team;eve=");
    // Hadoop keeps the groups of the first configuration that it sees.
    UserGroupInformation.setConfiguration(server);
    MiniDFSNNTopology pair =
        new MiniDFSNNTopology()
            .addNameservice(
                new MiniDFSNNTopology.NSConf(SERVICE)
                    .addNN(new MiniDFSNNTopology.NNConf("nn0"))
                    .addNN(new MiniDFSNNTopology.NNConf("nn1")));
    cluster =
        new MiniDFSCluster.Builder(server, folder.resolve("data").toFile())
            .nnTopology(pair)
            .numDataNodes(3)
            .storagesPerDatanode(1)
            .build();
    cluster.transitionToActive(active);
    cluster.waitActive();

    java.nio.file.Path config = Files.createDirectory(folder.resolve("conf"));
    Configuration client = new Configuration();
    save(config.resolve("core-site.xml"), Map.of("fs.defaultFS", "hdfs://" + SERVICE), client);
    save(
        config.resolve("hdfs-site.xml"),
        Map.ofEntries(
            Map.entry("dfs.nameservices", SERVICE),
            Map.entry("dfs.ha.namenodes." + SERVICE, "nn0, nn1"),
            Map.entry("dfs.namenode.rpc-address." + SERVICE + ".nn0", address(0)),
            Map.entry("dfs.namenode.rpc-address." + SERVICE + ".nn1", address(1)),
            Map.entry(
                "dfs.client.failover.proxy.provider." + SERVICE,
                ConfiguredFailoverProxyProvider.class.getName())),
        client);
    files = (DistributedFileSystem) FileSystem.get(URI.create("hdfs://" + SERVICE), client);
    // The tests' roots are in here, and are of several users.
    makeFolder(new Path("/shuffle"), "755");
  }

  private String address(int nameNode) {
    return "127.0.0.1:" + cluster.getNameNodePort(nameNode);
  }

  private static void save(java.nio.file.Path file, Map<String, String> values, Configuration all)
      throws IOException {
    Configuration these = new Configuration(false);
    values.forEach(these::set);
    values.forEach(all::set);
    try (OutputStream out = Files.newOutputStream(file)) {
      these.writeXml(out);
    }
  }

  private void serve(java.nio.file.Path folder) throws IOException {
    Control control = new Control();
    control.answer("leaves", path -> leaves(new Path(path.get(0)), ""));
    control.answer("status", path -> status(new Path(path.get(0))));
    control.answer(
        "mode",
        path -> List.of(files.getFileStatus(new Path(path.get(0))).getPermission().toString()));
    control.obey("group", given -> files.setOwner(new Path(given.get(0)), null, given.get(1)));
    control.answer("active", none -> List.of(address(active)));
    control.obey("delete", path -> files.delete(new Path(path.get(0)), false));
    control.obey("cut", given -> cut(new Path(given.get(0)), Integer.parseInt(given.get(1))));
    control.obey("make-folder", given -> makeFolder(new Path(given.get(0)), given.get(1)));
    control.obey(
        "quota",
        given -> files.setQuota(new Path(given.get(0)), 100, Long.parseLong(given.get(1))));
    control.obey("safe-mode", action -> files.setSafeMode(SafeModeAction.valueOf(action.get(0))));
    control.obey("fail-over", none -> failOver());
    control.obey("stop-datanodes", count -> stopDataNodes(Integer.parseInt(count.get(0))));
    control.obey("forget-datanodes", none -> forgetDataNodes());
    control.obey("start-datanodes", none -> startDataNodes());
    control.announce(
        folder,
        "DOVETAIL_TEST_HDFS_",
        Map.of("URL", "hdfs://" + SERVICE, "CONF_DIR", folder.resolve("conf").toString()));
  }

  /** The files and the empty folders below a folder. */
  private List<String> leaves(Path folder, String prefix) throws IOException {
    List<String> found = new ArrayList<>();
    FileStatus[] entries;
    try {
      entries = files.listStatus(folder);
    } catch (FileNotFoundException gone) {
      return found;
    }
    for (FileStatus entry : entries) {
      String name = prefix + entry.getPath().getName();
      found.addAll(entry.isFile() ? List.of(name) : leaves(entry.getPath(), name + "/"));
    }
    return entries.length == 0 && !prefix.isEmpty() ? List.of(prefix) : found;
  }

  private List<String> status(Path file) throws IOException {
    FileStatus status = files.getFileStatus(file);
    return List.of(
        status.getOwner(),
        status.getPermission().toString(),
        String.valueOf(status.getReplication()),
        files.isFileClosed(file) ? "closed" : "open");
  }

  private void cut(Path file, int length) throws IOException {
    byte[] start;
    try (InputStream in = files.open(file)) {
      start = in.readNBytes(length);
    }
    try (OutputStream out = files.create(file, true)) {
      out.write(start);
    }
  }

  private void makeFolder(Path folder, String mode) throws IOException {
    files.mkdirs(folder);
    files.setPermission(folder, new FsPermission(mode));
  }

  /** As in a crash: the active NameNode's connections break, and it comes back as the standby. */
  private void failOver() throws IOException {
    int former = active;
    cluster.shutdownNameNode(former);
    active = 1 - former;
    cluster.transitionToActive(active);
    cluster.restartNameNode(former, false);
  }

  private void stopDataNodes(int count) {
    for (int i = 0; i < count; i++) {
      stopped.add(cluster.stopDataNode(0));
    }
  }

  /** As the active NameNode does after ten minutes without their heartbeats. */
  private void forgetDataNodes() throws IOException {
    var manager = cluster.getNamesystem(active).getBlockManager().getDatanodeManager();
    for (var node : files.getDataNodeStats()) {
      manager.removeDatanode(node);
    }
  }

  private void startDataNodes() throws IOException {
    while (!stopped.isEmpty()) {
      cluster.restartDataNode(stopped.remove(0), true);
    }
    cluster.waitActive();
  }
}
