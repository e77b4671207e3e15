"""Each way to install the jar, on Spark as pip installs it: in local mode, then on an executor."""

import os
import re
import subprocess
from pathlib import Path

from support import QUICK_JVM, RELEASE, TOOLS, VERSION, ReleaseTest, Word

JAR = RELEASE / "dovetail-spark.jar"
MANAGER = "io.dovetail.spark.DovetailShuffleManager"
MASTERS = ["local[1]", "local-cluster[1,1,1024]"]
LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "127.0.0.1"}

WITH_JARS = ["--jars", str(JAR)]
WITH_PACKAGES = ["--packages", f"io.dovetail:dovetail-spark:{VERSION}"]
ON_CLASS_PATH = [f"--conf=spark.{each}.extraClassPath={JAR}" for each in ["driver", "executor"]]


class SparkTest(ReleaseTest):
    version: str

    def setUp(self) -> None:
        super().setUp()
        self.python = TOOLS / f"pyspark/{self.version}/bin/python"
        (installed,) = TOOLS.glob(f"pyspark/{self.version}/lib/*/site-packages/pyspark")
        self.home = self.folder / "spark"
        (self.home / "jars").mkdir(parents=True)
        (self.home / "RELEASE").touch()
        for path in [installed / "bin", installed / "python", *installed.glob("jars/*")]:
            (self.home / path.relative_to(installed)).symlink_to(path)

    def submit(self, kind: str, *options: Word) -> subprocess.CompletedProcess[bytes]:
        root = self.folder / "root"
        settings = {
            "spark.shuffle.manager": MANAGER,
            "spark.shuffle.dovetail.root": root,
            # The job looks for its objects.
            "spark.shuffle.dovetail.inline.size": 0,
            "spark.cleaner.referenceTracking": "false",
            "spark.deploy.maxExecutorRetries": 1,
            "spark.driver.extraJavaOptions": QUICK_JVM,
            "spark.executor.extraJavaOptions": QUICK_JVM,
            "spark.jars.ivy": self.folder / "ivy",
            "spark.sql.shuffle.partitions": 2,
            "spark.ui.enabled": "false",
        }
        return self.attempt(
            self.home / "bin/spark-submit",
            *[f"--conf={name}={value}" for name, value in settings.items()],
            *[*options, Path(__file__).with_name("spark_job.py"), root, kind, *MASTERS],
            # In place of Maven Central, so that nothing is fetched from elsewhere.
            DEFAULT_ARTIFACT_REPOSITORY=(RELEASE / "maven").as_uri(),
            PYSPARK_PYTHON=self.python,
            SPARK_HOME=self.home,
            SPARK_SCALA_VERSION="2.12" if self.version < "4" else "2.13",
            **LOOPBACK,
        )

    def assert_shuffled(self, masters: list[str], done: subprocess.CompletedProcess[bytes]) -> None:
        output = (done.stdout + done.stderr).decode()
        self.assertEqual(masters, re.findall("shuffled on (.*)", output), output[-8000:])
        self.assertEqual(masters == MASTERS, done.returncode == 0)

    def check_jars_folder(self) -> None:
        (self.home / "jars" / JAR.name).symlink_to(JAR)
        self.assert_shuffled(MASTERS, self.submit("rdd"))


class Spark3Test(SparkTest):
    version = os.environ["SPARK_OLDEST"]

    def check_only_local_mode_works(self, options: list[str]) -> None:
        self.assert_shuffled(MASTERS[:1], self.submit("rdd", *options))
        logs = "".join(path.read_text() for path in self.home.glob("work/*/*/stderr"))
        self.assertIn(f"ClassNotFoundException: {MANAGER}", logs)

    def test_jars_folder(self) -> None:
        self.check_jars_folder()

    def test_extra_class_path(self) -> None:
        self.assert_shuffled(MASTERS, self.submit("rdd", *ON_CLASS_PATH))

    def test_jars_option(self) -> None:
        self.check_only_local_mode_works(WITH_JARS)

    def test_packages_option(self) -> None:
        self.check_only_local_mode_works(WITH_PACKAGES)


class Spark4Test(SparkTest):
    version = os.environ["SPARK_NEWEST"]

    def test_jars_folder(self) -> None:
        self.check_jars_folder()

    def test_extra_class_path(self) -> None:
        self.assert_shuffled(MASTERS, self.submit("rdd", *ON_CLASS_PATH))

    def test_jars_option(self) -> None:
        # SQL gives each session a class loader of its own.
        self.assert_shuffled(MASTERS, self.submit("sql", *WITH_JARS))

    def test_packages_option(self) -> None:
        self.assert_shuffled(MASTERS, self.submit("rdd", *WITH_PACKAGES))
        fetched = [path.name for path in self.folder.glob("ivy/jars/*")]
        self.assertEqual([f"io.dovetail_dovetail-spark-{VERSION}.jar"], fetched)
