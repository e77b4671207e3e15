"""The shared Spark application, submitted to YARN as docs/yarn.md says."""

import os
import unittest
from pathlib import Path

from hadoop import QUICK_JVM, ROOT, USER
from network import BRIDGE_ADDRESS, DISK, wait_until
from shuffle_job import JAR, MAIN_CLASS, TOP, ShuffleJob

OLDEST, NEWEST = os.environ["SPARK_OLDEST"], os.environ["SPARK_NEWEST"]
PLUGIN = TOP / "dist/dovetail-spark.jar"
DRIVER = "yarn.ApplicationMaster"
EXECUTOR = "YarnCoarseGrainedExecutorBackend"

SECURE_SPARK = {
    "spark.authenticate": "true",
    "spark.network.crypto.enabled": "true",
    "spark.io.encryption.enabled": "true",
}


def spark_submit(hadoop, log, version, mode, settings, words, env):
    (home,) = Path(os.environ["DOVETAIL_TOOLS"]).glob(f"pyspark/{version}/lib/*/*/pyspark")
    recipe = {
        "spark.shuffle.manager": "io.dovetail.spark.DovetailShuffleManager",
        "spark.shuffle.dovetail.root": f"hdfs://{ROOT}",
    }
    if version.startswith("3."):
        recipe["spark.executor.extraClassPath"] = PLUGIN.name
    small = {
        "spark.yarn.jars": f"local:{home}/jars/*",
        "spark.driver.memory": "512m",
        "spark.executor.memory": "512m",
        "spark.executor.instances": 1,
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.yarn.am.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "180s",
        "spark.ui.enabled": "false",
    }
    settings = recipe | small | (SECURE_SPARK if hadoop.realm else {}) | settings
    return hadoop.gateway.start(
        log,
        *[home / "bin/spark-submit", "--master", "yarn", "--deploy-mode", mode, "--jars", PLUGIN],
        *[f"--conf={name}={value}" for name, value in settings.items()],
        *["--class", MAIN_CLASS, *words],
        env=hadoop.client_environment()
        | {"SPARK_HOME": home, "SPARK_SUBMIT_OPTS": f"{QUICK_JVM} -Djava.io.tmpdir={DISK}"}
        | env,
    )


class Application(ShuffleJob):
    def __init__(self, hadoop, log, version, mode, settings, options, env):
        super().__init__(BRIDGE_ADDRESS)
        words = [*options, JAR, *self.arguments]
        self.submitter = spark_submit(hadoop, log, version, mode, settings, words, env)

    def wait_for_executors(self, count):
        wait_until(f"{count} executors run", lambda: self.ask("executors")["executors"] == count)


class YarnTest(unittest.TestCase):
    """A subclass makes `hadoop` in its setUpClass."""

    def submit(self, version, mode, settings=None, options=(), env=None):
        log = f"{self._testMethodName}-{mode}"
        job = Application(self.hadoop, log, version, mode, settings or {}, options, env or {})
        self.addCleanup(job.close)
        return job

    def finish(self, *jobs):
        """YARN must count each job a success, and the root must be empty."""
        for job in jobs:
            job.stop()
            self.assertEqual(job.submitter.wait(180), 0)
        self.assertEqual(self.hadoop.files(), {})

    def assert_stored(self, maps):
        files = self.hadoop.files().values()
        self.assertGreaterEqual(sum(file["length"] > 500_000 for file in files), maps)
        self.assertEqual({(file["owner"], file["permission"]) for file in files}, {(USER, "600")})

    def assert_undisturbed(self, outcome):
        faults = [outcome[name] for name in ["mapsRunAgain", "fetchFailures", "taskFailures"]]
        self.assertEqual(faults, [0, 0, []])
