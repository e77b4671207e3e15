"""PySpark and Spark Connect jobs, on Spark as pip installs it. mk/spark.mk runs them."""

import multiprocessing
import os
import socket
import tempfile
import unittest
from collections import Counter
from operator import add
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

QUERY = "select id % 3 as rest, sum(id) from range(0, 3000, 1, 4) group by 1 order by 1"
ANSWER = [(rest, sum(range(rest, 3000, 3))) for rest in range(3)]


def query_as_client(port: int) -> list[tuple[int, ...]]:
    """Runs in a process of its own, since one process cannot be both server and client."""
    session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
    rows = [tuple(row) for row in session.sql(QUERY).collect()]
    session.stop()
    return rows


class Jobs(unittest.TestCase):
    """Starts Spark on a fresh root, which must be used, and be empty afterwards."""

    def start(self, master: str, settings: dict[str, str]) -> SparkSession:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name, "root")
        self.root.mkdir()
        jar = os.environ["DOVETAIL_SPARK_JAR"]
        install = "spark.driver.extraClassPath" if pyspark.__version__ < "4" else "spark.jars"
        session: SparkSession = (
            SparkSession.builder.master(master)
            .config(install, jar)
            .config("spark.shuffle.manager", "io.dovetail.spark.DovetailShuffleManager")
            .config("spark.shuffle.dovetail.root", str(self.root))
            .config("spark.shuffle.dovetail.inline.size", "0")
            .config("spark.cleaner.referenceTracking", "false")
            .config("spark.sql.warehouse.dir", str(Path(folder.name, "warehouse")))
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1")
            .config("spark.executor.extraJavaOptions", "-XX:TieredStopAtLevel=1")
            .config(map=dict(settings))
            .getOrCreate()
        )
        session.sparkContext.setLogLevel("ERROR")
        self.addCleanup(session.stop)
        return session

    def objects(self) -> list[Path]:
        """In order, so the lease comes last."""
        return sorted(path for path in self.root.rglob("*") if path.is_file())

    def finish(self, session: SparkSession) -> None:
        self.assertTrue(self.objects())
        session.stop()
        self.assertEqual([], self.objects())


class ClassicJobs(Jobs):
    def test_rdds_and_data_frames(self) -> None:
        session = self.start("local[2]", {})
        words = [f"wörd {number % 97}" for number in range(20_000)]
        rdd = session.sparkContext.parallelize(words, 3)
        counts = rdd.map(lambda word: (word, 1)).reduceByKey(add, 4)
        self.assertEqual(Counter(words), dict(counts.collect()))

        # A Python worker is what reads the shuffle when the lost object is met.
        self.objects()[0].unlink()
        self.assertEqual(Counter(words), dict(counts.collect()))

        ordered = rdd.sortBy(lambda word: word, numPartitions=2)
        self.assertEqual(sorted(words), ordered.collect())
        self.assertEqual(2, len(rdd.repartition(2).map(len).take(2)))
        self.assertEqual(ANSWER, [tuple(row) for row in session.sql(QUERY).collect()])
        self.finish(session)


class ConnectJobs(Jobs):
    def test_two_client_sessions_on_a_real_executor(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        os.environ["SPARK_SCALA_VERSION"] = "2.13"
        server = self.start(
            "local-cluster[1,1,1024]",
            {
                "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
                "spark.connect.grpc.binding.address": "127.0.0.1",
                "spark.connect.grpc.binding.port": str(port),
            },
        )
        with multiprocessing.get_context("spawn").Pool(1) as client:
            self.assertEqual([ANSWER, ANSWER], client.map(query_as_client, [port, port]))
        self.finish(server)


if __name__ == "__main__":
    unittest.main()
