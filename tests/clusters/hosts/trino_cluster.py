"""A Trino cluster, with the coordinator and each worker on a host of its own."""

import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import Request, urlopen

from faults import power_off, with_clock
from network import DISK, wait_until
from shuffle_job import TOP

SERVER = Path(os.environ["TRINO_SERVER"])
WORKERS = 2

CONFIG = {
    "node.environment": "test",
    "http-server.log.enabled": "false",
    "node-scheduler.include-coordinator": "false",
    "retry-policy": "TASK",
    "fault-tolerant-execution-task-memory": "128MB",
    "fault-tolerant-execution-coordinator-task-memory": "128MB",
    # One split for each task, so that a small table has tasks for every worker.
    "fault-tolerant-execution-max-task-split-count": "1",
    "fault-tolerant-execution-max-partition-count": "4",
    "query.max-run-time": "5m",
    # Trino goes on giving tasks to a dead worker for a while.
    "query.remote-task.max-error-duration": "15s",
    "task-retry-attempts-per-task": "20",
    "retry-initial-delay": "1s",
    "retry-max-delay": "2s",
}
CATALOG = {
    "connector.name": "tpch",
    "tpch.column-naming": "STANDARD",
    # Sums of decimals do not depend on the order of rows.
    "tpch.double-type-mapping": "DECIMAL",
    # The connector's own bucketing would spare the query its shuffle.
    "tpch.partitioning-enabled": "false",
    "tpch.splits-per-node": "4",
}


class QueryFailed(AssertionError):
    pass


def ask(url, sql=None, session=""):
    headers = {"X-Trino-User": "test", "X-Trino-Session": session}
    with urlopen(Request(url, sql and sql.encode(), headers), timeout=120) as reply:
        return json.load(reply)


class Query:
    """It runs in the background."""

    def __init__(self, url, sql, session=""):
        first = ask(f"{url}/v1/statement", sql, session)
        self._url = f"{url}/v1/query/{first['id']}"
        # The query has a page of its own only once it has left the queue.
        while "/queued/" in first.get("nextUri", ""):
            first = ask(first["nextUri"])
        thread = ThreadPoolExecutor(1)
        self._rows = thread.submit(self._follow, first)
        thread.shutdown(wait=False)

    @staticmethod
    def _follow(reply):
        rows = []
        while "nextUri" in reply:
            reply = ask(reply["nextUri"])
            rows += reply.get("data", [])
        if "error" in reply:
            raise QueryFailed(f"{reply['error']['errorName']}: {reply['error']['message']}")
        return rows

    def rows(self):
        return sorted(self._rows.result())

    def stages(self):
        found = [stage for stage in [ask(self._url).get("outputStage")] if stage]
        for stage in found:
            found += stage["subStages"]
        return found

    def tasks(self, scans_only=False):
        """The status of each attempt of each task."""
        stages = [stage for stage in self.stages() if not (scans_only and stage["subStages"])]
        return [task["taskStatus"] for stage in stages for task in stage["tasks"]]

    def has_scanned(self):
        scans = [stage["state"] for stage in self.stages() if not stage["subStages"]]
        return scans and set(scans) == {"FINISHED"}


class TrinoCluster:
    def __init__(self, network, name, dovetail):
        self._network, self._name = network, name
        self._numbers = itertools.count(1)
        self._exchange = {"exchange-manager.name": "dovetail"}
        self._exchange |= {f"exchange.dovetail.{name}": value for name, value in dovetail.items()}
        self.coordinator = network.add_host(f"{name}-coordinator")
        self._url = f"http://{self.coordinator.address}:8080"
        self.workers = []
        self._start(self.coordinator, 0)

    def _start(self, host, skew_seconds):
        own = {
            "coordinator": str(host is self.coordinator).lower(),
            "discovery.uri": self._url,
            "node.id": host.name,
            "node.internal-address": host.address,
        }
        (host.disk / "etc/catalog").mkdir(parents=True)
        for name, values in {
            "config": CONFIG | own,
            "exchange-manager": self._exchange,
            "catalog/tpch": CATALOG,
        }.items():
            lines = "".join(f"{key}={value}\n" for key, value in values.items())
            (host.disk / f"etc/{name}.properties").write_text(lines)
        (host.disk / "plugin").mkdir()
        for plugin in (SERVER / "plugin/tpch", TOP / "dist/trino/dovetail"):
            (host.disk / "plugin" / plugin.name).symlink_to(plugin)
        host.start(
            "trino",
            *("env", "--chdir", DISK, *with_clock(skew_seconds), "java", "-Xmx2g"),
            *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"),
            *(f"-Djava.io.tmpdir={DISK}", "-Djdk.attach.allowAttachSelf=true"),
            *("-Dconfig=etc/config.properties", "-cp", f"{SERVER}/lib/*"),
            "io.trino.server.TrinoServer",
        )

    def add_worker(self, skew_seconds=0):
        host = self._network.add_host(f"{self._name}-worker{next(self._numbers)}")
        self._start(host, skew_seconds)
        self.workers.append(host)

    def end_worker(self, host, how=power_off):
        self.workers.remove(host)
        how(host)

    def others(self, host):
        return [other for other in self._network.hosts if other is not host]

    def fill(self, workers=WORKERS):
        """Replaces the workers that have ended, and waits until just those take work."""
        while len(self.workers) < workers:
            self.add_worker()
        nodes = [self.coordinator, *self.workers]
        for log in (node.log("trino") for node in nodes):
            wait_until(f"{log} shows a start", lambda log=log: "SERVER STARTED" in log.read_text())
        expected = sorted([node.name] for node in nodes)
        active = "SELECT node_id FROM system.runtime.nodes WHERE state = 'active'"
        wait_until("the nodes are active", lambda: self.without_exchange(active) == expected)
        wait_until("a node has announced the catalog", self._can_scan)

    def _can_scan(self):
        try:
            return self.without_exchange("SELECT r_name FROM tpch.tiny.region")
        except QueryFailed:
            return False

    def query(self, sql):
        return Query(self._url, sql)

    def without_exchange(self, sql):
        return Query(self._url, sql, "retry_policy=NONE").rows()

    def end(self):
        for host in [self.coordinator, *self.workers]:
            host.end()
