"""HDFS and YARN: a master, workers with a node manager each, and a gateway for clients."""

import json
import os
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path
from xml.sax.saxutils import escape

import kerberos
from network import DISK, Network, wait_until
from shuffle_job import TOP

JARS = os.environ["HADOOP_JARS"]
JAVA_HOME = Path(shutil.which("java")).resolve().parents[1]
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
USER = "alice"
ROOT = "/shuffle"

NAME_NODE = "hdfs.server.namenode.NameNode"

PROPERTIES = {
    "fs.defaultFS": "hdfs://master:8020",
    "hadoop.tmp.dir": DISK / "hadoop",
    "dfs.replication": 1,
    "dfs.namenode.http-address": "master:9870",
    "yarn.resourcemanager.hostname": "master",
    "yarn.nm.liveness-monitor.expiry-interval-ms": 30_000,
    "yarn.nodemanager.disk-health-checker.enable": "false",
    "yarn.nodemanager.env-whitelist": "JAVA_HOME,JAVA_TOOL_OPTIONS,KRB5_CONFIG,PATH",
    "yarn.nodemanager.log-dirs": "${containers.logs}",
    # Room for two of the tests' containers, so that a job spreads over the workers.
    "yarn.nodemanager.resource.memory-mb": 1800,
    "yarn.nodemanager.pmem-check-enabled": "true",
    "yarn.nodemanager.container-monitor.interval-ms": 1000,
    # Java 17 reserves more addresses than this check allows a small container.
    "yarn.nodemanager.vmem-check-enabled": "false",
    # No container gets more than it asked for.
    "yarn.scheduler.minimum-allocation-mb": 1,
    "yarn.scheduler.capacity.root.queues": "default",
    "yarn.scheduler.capacity.root.default.capacity": 100,
    "yarn.scheduler.capacity.maximum-am-resource-percent": 1,
}

LOGGING = """
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
"""


def write_properties(path, properties):
    items = (
        f"<property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
        for name, value in properties.items()
    )
    path.write_text(f"<configuration>\n{''.join(items)}</configuration>\n")


class Hadoop:
    """`clients` are properties that the NameNode and the DataNode do not get."""

    def __init__(self, name, workers, secure=False, properties=None, clients=None):
        self.logs = TOP / "target/clusters/yarn" / name
        shutil.rmtree(self.logs, ignore_errors=True)
        self.network = Network(self.logs)
        self.folder = Path(tempfile.mkdtemp(prefix="hadoop-"))
        self.master = self.network.add_host("master")
        self.gateway = self.network.add_host("gateway")
        self.workers = []
        self._servers = []
        self.environment = {"JAVA_HOME": JAVA_HOME, "JAVA_TOOL_OPTIONS": "-XX:-UsePerfData"}
        self.realm = kerberos.Realm(self.master, self.folder) if secure else None
        properties = PROPERTIES | (self._secure() if secure else {}) | (properties or {})
        self.configuration = self._configure("clients", properties | (clients or {}))
        self._start_hdfs(self._configure("hdfs", properties))
        self._start(self.master, "yarn.server.resourcemanager.ResourceManager", self.configuration)
        for _ in range(workers):
            self.add_worker()
        self._wait_for_servers()
        for folder in [ROOT, f"/user/{USER}"]:
            self._hdfs(folder, "MKDIRS", "PUT")
            self._hdfs(folder, f"SETOWNER&owner={USER}", "PUT")

    def _secure(self):
        for principal in ["hdfs/master", "HTTP/master", "yarn/master", USER]:
            self.realm.add(principal)
        self.environment |= self.realm.environment
        self.environment["JAVA_TOOL_OPTIONS"] += (
            f" -Djava.security.krb5.conf={self.realm.configuration}"
        )
        properties = {
            "hadoop.security.authentication": "kerberos",
            "dfs.block.access.token.enable": "true",
            # The web pages, through which the tests look at the cluster, have no TLS or login.
            "ignore.secure.ports.for.testing": "true",
        }
        for user, principal, keytab in [
            ("hdfs", "dfs.namenode.kerberos.principal", "dfs.namenode.keytab.file"),
            ("hdfs", "dfs.datanode.kerberos.principal", "dfs.datanode.keytab.file"),
            ("yarn", "yarn.resourcemanager.principal", "yarn.resourcemanager.keytab"),
            ("yarn", "yarn.nodemanager.principal", "yarn.nodemanager.keytab"),
        ]:
            properties[principal] = f"{user}/_HOST@{kerberos.REALM}"
            properties[keytab] = self.realm.keytab(user)
        return properties

    def _configure(self, name, properties):
        folder = self.folder / name
        folder.mkdir()
        for file, prefixes in [
            ("core-site", ("fs.", "hadoop.", "ipc.", "ignore.")),
            ("hdfs-site", "dfs."),
            ("yarn-site", "yarn."),
            ("capacity-scheduler", "yarn.scheduler.capacity."),
        ]:
            chosen = {
                name: value for name, value in properties.items() if name.startswith(prefixes)
            }
            write_properties(folder / f"{file}.xml", chosen)
        (folder / "log4j.properties").write_text(LOGGING)
        return folder

    def _start(self, host, server, configuration, *arguments):
        process = host.start(
            server.split(".")[-1],
            *["java", *QUICK_JVM.split(), "-Xmx512m", f"-Djava.io.tmpdir={DISK}"],
            "--add-opens=java.base/java.lang=ALL-UNNAMED",
            f"-Dcontainers.logs={self.logs / 'containers'}",
            *["-cp", f"{configuration}:{JARS}/*", f"org.apache.hadoop.{server}", *arguments],
            # Hadoop's own scripts set the number of arenas, and containers inherit it.
            env=self.environment
            | {"MALLOC_ARENA_MAX": 4}
            | ({} if self.realm else {"HADOOP_USER_NAME": server.split(".")[0]}),
        )
        self._servers.append(process)
        return process

    def _start_hdfs(self, configuration):
        if self._start(self.master, NAME_NODE, configuration, "-format").wait() != 0:
            raise RuntimeError(f"HDFS was not formatted: see {self.logs}")
        self._start(self.master, NAME_NODE, configuration)
        self._start(self.master, "hdfs.server.datanode.DataNode", configuration)

    def add_worker(self):
        worker = self.network.add_host(f"worker{len(self.network.hosts) - 1}")
        if self.realm:
            self.realm.add(f"yarn/{worker.name}")
        self._start(worker, "yarn.server.nodemanager.NodeManager", self.configuration)
        self.workers.append(worker)

    def end_worker(self, worker):
        self.workers.remove(worker)
        worker.end()

    def _wait_for_servers(self):
        def are_up():
            if any(server.poll() for server in self._servers):
                raise RuntimeError(f"One of Hadoop's servers has failed: see {self.logs}")
            try:
                state = "master:9870/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
                nodes = self.yarn("metrics")["clusterMetrics"]["activeNodes"]
                beans = self._ask(state)["beans"]
                return nodes == len(self.workers) and any(b["NumLiveDataNodes"] for b in beans)
            except OSError:
                return False

        wait_until(f"Hadoop's servers, which log to {self.logs}, are up", are_up, 600)

    def _ask(self, address, method="GET"):
        request = urllib.request.Request(f"http://{address}", method=method)
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.loads(reply.read() or "{}")

    def _hdfs(self, path, operation, method="GET"):
        return self._ask(f"master:9870/webhdfs/v1{path}?user.name=hdfs&op={operation}", method)

    def yarn(self, path):
        return self._ask(f"master:8088/ws/v1/cluster/{path}")

    def files(self, folder=ROOT):
        """The status of each file below a folder, by its path, as Hadoop's own code lists them."""
        try:
            entries = self._hdfs(folder, "LISTSTATUS")["FileStatuses"]["FileStatus"]
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return {}
        found = {}
        for entry in entries:
            path = f"{folder}/{entry['pathSuffix']}"
            found |= self.files(path) if entry["type"] == "DIRECTORY" else {path: entry}
        return found

    def processes(self, main_class):
        """The worker and the id of each JVM that runs the class."""
        pattern = f"^[^ ]*/java .*{main_class}"
        return [(worker, pid) for worker in self.workers for pid in worker.pids(pattern)]

    def client_environment(self):
        environment = self.environment | {"HADOOP_CONF_DIR": self.configuration}
        if self.realm:
            return environment | {"LD_LIBRARY_PATH": kerberos.INSTALLED / "lib"}
        return environment | {"HADOOP_USER_NAME": USER}

    def dovetail(self, *arguments, env=None):
        """Runs the command on the bridge, with no Kerberos credentials but those in `env`."""
        variables = self.client_environment() | (env or {})
        return subprocess.run(
            [os.environ["DOVETAIL_COMMAND"], *map(str, arguments)],
            env={name: str(value) for name, value in variables.items()},
            check=False,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
