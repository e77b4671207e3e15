"""Submits a job with the files of docs/kubernetes.md, and follows its pods."""

import os
import re
import subprocess
import time
from pathlib import Path

import image
import shuffle_job
from cluster import SERVER

import store

SPARK_HOME = Path(os.environ["SPARK_HOME"])
NAMESPACE = "jobs"

# Short jobs end sooner without the optimising JIT.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

FOR_THE_TEST = {
    "spark.kubernetes.namespace": NAMESPACE,
    "spark.kubernetes.container.image": image.SPARK_IMAGE,
    "spark.kubernetes.container.image.pullPolicy": "Never",
    "spark.kubernetes.submission.waitAppCompletion": "false",
    "spark.kubernetes.driver.request.cores": "10m",
    "spark.kubernetes.executor.request.cores": "10m",
    "spark.executorEnv.AWS_EC2_METADATA_DISABLED": "true",
    "spark.kubernetes.driverEnv.AWS_EC2_METADATA_DISABLED": "true",
    "spark.shuffle.dovetail.s3.endpoint": store.ENDPOINT,
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.executor.extraJavaOptions": QUICK_JVM,
    "spark.ui.enabled": "false",
}


def from_manual(name):
    """The block of the manual whose first line is a comment with this name."""
    manual = (shuffle_job.TOP / "docs/kubernetes.md").read_text()
    return re.search(rf"^# {re.escape(name)}\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)[1]


def prepare_namespace(cluster):
    """Kubernetes refuses any pod there that does not meet its strictest standard."""
    cluster.kubectl("create", "namespace", NAMESPACE)
    cluster.kubectl(
        "label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted"
    )
    cluster.kubectl("config", "set-context", "--current", f"--namespace={NAMESPACE}")
    cluster.kubectl("apply", "--filename=-", input=from_manual("account.yaml"))
    cluster.kubectl(
        *["create", "secret", "generic", "shuffle-keys"],
        f"--from-literal=AWS_ACCESS_KEY_ID={store.ACCESS_KEY}",
        f"--from-literal=AWS_SECRET_ACCESS_KEY={store.SECRET_KEY}",
    )


class Application:
    def __init__(self, cluster, name, patches):
        """`patches` are merged into the manual's pod template."""
        self._cluster, self._name = cluster, name
        self.driver = f"{name}-driver"
        template = from_manual("pod.yaml")
        for patch in patches:
            merge = ["patch", "--local", "--filename=-", "--output=yaml", f"--patch={patch}"]
            template = cluster.kubectl(*merge, input=template)
        cluster.write(f"{name}/pod.yaml", template)

    def submit(self, settings, main_class, arguments):
        """`settings` win over the manual's."""
        names = {
            "spark.app.name": self._name,
            "spark.kubernetes.driver.pod.name": self.driver,
            "spark.kubernetes.executor.podNamePrefix": self._name,
        }
        settings = FOR_THE_TEST | names | settings
        properties = self._cluster.write(f"{self._name}/spark.conf", from_manual("spark.conf"))
        with open(self._cluster.logs / f"{self._name}-submit.log", "w") as log:
            subprocess.run(
                [SPARK_HOME / "bin/spark-submit", "--master", f"k8s://{SERVER}"]
                + ["--deploy-mode", "cluster", "--properties-file", properties]
                + [f"--conf={name}={value}" for name, value in settings.items()]
                + ["--class", main_class, f"local://{image.JOB_JAR}", *map(str, arguments)],
                cwd=properties.parent,
                env=os.environ | {"SPARK_SUBMIT_OPTS": QUICK_JVM},
                stdout=log,
                stderr=log,
                check=True,
            )

    def pods(self, role):
        """Those of the driver or the executors, by name, with those that have ended."""
        selector = f"spark-role={role},spark-app-name={self._name}"
        pods = self._cluster.get(f"/api/v1/namespaces/{NAMESPACE}/pods?labelSelector={selector}")
        return {pod["metadata"]["name"]: pod for pod in pods["items"]}

    def live_pods(self, role):
        phases = {name: pod["status"]["phase"] for name, pod in self.pods(role).items()}
        return sorted(name for name, phase in phases.items() if phase in ("Pending", "Running"))

    def log(self, pod):
        path = self._cluster.logs / f"{pod}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def wait_for_log(self, pod, text, times=1):
        def has_logged():
            is_running = self.live_pods("driver")
            if self.log(pod).count(text) >= times:
                return True
            time.sleep(0.5)
            if not is_running:
                raise shuffle_job.JobFailed(f"The driver ended:\n{self.log(self.driver)[-3000:]}")
            return False

        self._cluster.wait_until(f"{pod} logs {text}", has_logged)

    def remove(self):
        selector = f"--selector=spark-app-name={self._name}"
        self._cluster.kubectl("delete", "pods", selector, "--grace-period=1")
