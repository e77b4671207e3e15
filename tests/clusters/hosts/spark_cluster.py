"""A standalone Spark cluster, with the master, the driver and each worker on a host of its own."""

import itertools
import os

from faults import power_off, with_clock
from network import BRIDGE_ADDRESS, DISK, wait_until
from shuffle_job import JAR, MAIN_CLASS, TOP, ShuffleJob

from store import TOOLS

SPARK_HOME = TOOLS / "spark" / os.environ["SPARK_VERSION"]
PLUGIN = TOP / "dist/dovetail-spark.jar"
MASTER = "spark://master:7077"
WORKERS = 3

SMALL_JVM = [
    *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"),
    f"-Djava.io.tmpdir={DISK}",
]
# A heap that is resident from the start leaves growth outside it plain to see.
RESIDENT_HEAP = ["-Xms512m", "-XX:+AlwaysPreTouch"]

SETTINGS = {
    "spark.shuffle.manager": "io.dovetail.spark.DovetailShuffleManager",
    "spark.executor.extraClassPath": PLUGIN,
    "spark.executor.extraJavaOptions": " ".join(SMALL_JVM + RESIDENT_HEAP),
    "spark.executor.memory": "512m",
    "spark.ui.enabled": "false",
    # Spark gives a silent host two minutes by default.
    "spark.network.timeout": "30s",
    "spark.network.timeoutInterval": "2s",
    "spark.executor.heartbeatInterval": "3s",
    # Spark itself fetches each stage's code from peers, and would wait minutes for one that is cut.
    "spark.shuffle.io.maxRetries": "0",
    "spark.shuffle.io.connectionTimeout": "10s",
    # Otherwise Spark keeps each connection from a host that lost its power, for good.
    "spark.rpc.io.enableTcpKeepAlive": "true",
    "spark.shuffle.io.enableTcpKeepAlive": "true",
    "spark.files.io.enableTcpKeepAlive": "true",
    # Otherwise a task may get all its tries on the one host that cannot reach the store.
    "spark.excludeOnFailure.enabled": "true",
    "spark.excludeOnFailure.application.maxFailedTasksPerExecutor": "1000000",
}


def start_java(host, log, *arguments, skew_seconds=0):
    # This host finds a dead connection in 90 seconds, where Linux would take two hours.
    keepalive = {"time": 60, "intvl": 10, "probes": 3}
    host.run("sysctl", *(f"net.ipv4.tcp_keepalive_{name}={n}" for name, n in keepalive.items()))
    return host.start(
        log,
        *with_clock(skew_seconds),
        *("java", "-Xmx512m", *SMALL_JVM, *os.environ["SPARK_JVM_FLAGS"].split()),
        *("-cp", f"{PLUGIN}:{SPARK_HOME}/jars/*", *arguments),
        env={
            "SPARK_HOME": SPARK_HOME,
            "SPARK_LOCAL_HOSTNAME": host.name,
            "SPARK_LOCAL_IP": host.address,
            "SPARK_LOCAL_DIRS": DISK / "local",
        },
    )


class SparkCluster:
    def __init__(self, network):
        self._network = network
        self._numbers = itertools.count(1)
        self.master = network.add_host("master")
        self.driver = network.add_host("driver")
        self.workers = []
        self.job = None
        start_java(
            self.master,
            "master",
            # A worker that the master gave up would replace its executor long after a cut.
            *("-Dspark.worker.timeout=86400", "-Dspark.deploy.maxExecutorRetries=-1"),
            "org.apache.spark.deploy.master.Master",
        )
        log = self.master.log("master")
        wait_until("the master is up", lambda: "New state: ALIVE" in log.read_text())

    def add_worker(self, skew_seconds=0):
        host = self._network.add_host(f"worker{next(self._numbers)}")
        start_java(
            host,
            "worker",
            "org.apache.spark.deploy.worker.Worker",
            *("--cores", 1, "--memory", "512m", "--work-dir", host.logs / host.name, MASTER),
            skew_seconds=skew_seconds,
        )
        self.workers.append(host)
        return host

    def end_worker(self, host, how=power_off):
        self.workers.remove(host)
        how(host)

    def others(self, host):
        return [other for other in self._network.hosts if other is not host]

    def peers(self, host):
        return [other for other in self.workers if other is not host]

    def submit(self, dovetail, spark=None):
        """Starts the application, with these settings of Dovetail's and of Spark's."""
        settings = SETTINGS | (spark or {})
        settings |= {f"spark.shuffle.dovetail.{name}": value for name, value in dovetail.items()}
        self.job = ShuffleJob(BRIDGE_ADDRESS)
        self._submitted = start_java(
            self.driver,
            "driver",
            *(*RESIDENT_HEAP, "org.apache.spark.deploy.SparkSubmit", "--master", MASTER),
            *(word for name, value in settings.items() for word in ("--conf", f"{name}={value}")),
            *("--class", MAIN_CLASS, JAR, *self.job.arguments),
        )
        self.job.accept()
        return self.job

    def fill(self):
        """Replaces the workers that have ended, and waits until just those have executors."""
        while len(self.workers) < WORKERS:
            self.add_worker()
        expected = sorted(host.name for host in [self.driver, *self.workers])
        wait_until(
            "each worker has one executor",
            lambda: sorted(self.job.ask("executors")["hosts"]) == expected,
        )
        wait_until("each takes tasks", lambda: sorted(self.job.ask("heaps")) == expected)

    def stop_job(self):
        self.job.stop()
        self._submitted.wait(120)
        wait_until("the executors end", lambda: not any(map(executors_on, self.workers)))


def executors_on(host):
    return host.pids("CoarseGrainedExecutorBackend")


def nameless_files(host):
    """Copies and spills have no name, so only the descriptors of a host's executors show them."""
    found = []
    for pid in executors_on(host):
        for descriptor in os.scandir(f"/proc/{pid}/fd"):
            try:
                path = os.readlink(descriptor)
            except FileNotFoundError:
                continue
            if path.startswith(f"{DISK}/local/") and path.endswith("(deleted)"):
                found.append(path)
    return found
