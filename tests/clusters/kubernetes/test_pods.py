"""Credentials, and pods that come and go, on the manual's recipe."""

import json
import signal

import shuffle_job
from application import from_manual
from network import BRIDGE_ADDRESS
from testbed import KubernetesTest

import store

# Each writes 1 MB, so that their copies do not fit this volume.
MAPS = 8
LOCAL_VOLUME = "spark-local-dir-1"
LOCAL_BYTES = 4 << 20
UNSENT_MAPS = 3


def small_volume(medium):
    volume = {"name": LOCAL_VOLUME, "emptyDir": {"medium": medium, "sizeLimit": LOCAL_BYTES}}
    return json.dumps({"spec": {"volumes": [volume]}})


class PodsTest(KubernetesTest):
    def start(self, name, patches, settings):
        self.app = self.application(name, *patches)
        self.job = shuffle_job.ShuffleJob(BRIDGE_ADDRESS)
        self.addCleanup(self.job.close)
        self.app.submit(settings, shuffle_job.MAIN_CLASS, [*self.job.arguments, f"maps={MAPS}"])
        self.app.wait_for_log(self.app.driver, shuffle_job.PREFIX)
        self.job.accept()

    def wait_for_executors(self, count):
        self.cluster.wait_until(
            f"there are {count} executors",
            lambda: (
                self.job.ask("executors")["executors"] == count
                and len(self.app.live_pods("executor")) == count
            ),
        )
        return self.app.live_pods("executor")

    def delete(self, pod, has_grace):
        # Even a forced deletion lets the kubelet send SIGTERM, so the process is stopped first.
        if not has_grace:
            self.cluster.signal(self.app.pods("executor")[pod], signal.SIGSTOP)
        options = [] if has_grace else ["--grace-period=0", "--force"]
        self.cluster.kubectl("delete", "pod", pod, "--wait=false", *options)

    def reduce_with_no_map_run_again(self):
        outcome = self.job.reduce()
        self.assertEqual((outcome["mapsRunAgain"], outcome["fetchFailures"]), (0, 0), outcome)
        return outcome

    def map_while_the_store_hangs(self, fault):
        """Calls `fault` once all maps but the last have ended, and none is uploaded."""
        finished = "INFO TaskSetManager: Finished task"
        before = self.app.log(self.app.driver).count(finished)
        self.store.process.send_signal(signal.SIGSTOP)
        try:
            # Uploads in parts, since the store could finish one request from its socket's buffer.
            self.job.send("map", maps=UNSENT_MAPS + 1, bytes=17_000)
            self.app.wait_for_log(self.app.driver, finished, times=before + UNSENT_MAPS)
            fault()
        finally:
            self.store.process.send_signal(signal.SIGCONT)
        self.job.receive()

    def test_deleted_executors_with_keys_from_a_secret(self):
        settings = {
            "spark.dynamicAllocation.enabled": "false",
            "spark.executor.instances": 1,
            # Spark otherwise takes up to a minute to miss a pod that was deleted by force.
            "spark.kubernetes.executor.apiPollingInterval": "5s",
            "spark.kubernetes.executor.missingPodDetectDelta": "10s",
        }
        self.start("deleted", [from_manual("keys.yaml"), small_volume("")], settings)

        with self.subTest("copies do not get it evicted, and an eviction costs no map"):
            [executor] = self.wait_for_executors(1)
            self.job.map()
            pod = self.app.pods("executor")[executor]
            self.assertLess(self.cluster.measure_volume(pod, LOCAL_VOLUME), LOCAL_BYTES)
            (self.cluster.empty_dir(pod, LOCAL_VOLUME) / "filler").write_bytes(
                bytes(2 * LOCAL_BYTES)
            )
            self.cluster.wait_until(
                "it is evicted", lambda: executor not in self.app.live_pods("executor")
            )
            outcome = self.reduce_with_no_map_run_again()
            self.assertNotEqual(outcome["mapHosts"], outcome["reduceHosts"])

        with self.subTest("with grace, it finishes its uploads"):
            [executor] = self.wait_for_executors(1)

            def delete_with_grace():
                self.delete(executor, has_grace=True)
                self.app.wait_for_log(executor, "uploads before this executor leaves")

            self.map_while_the_store_hangs(delete_with_grace)
            self.reduce_with_no_map_run_again()

        with self.subTest("without grace, the maps that it had not uploaded run again"):
            [executor] = self.wait_for_executors(1)
            self.map_while_the_store_hangs(lambda: self.delete(executor, has_grace=False))
            outcome = self.job.reduce()
            self.assertEqual((outcome["mapsRunAgain"], outcome["fetchFailures"]), (UNSENT_MAPS, 0))

        self.job.stop()
        self.assertEqual(self.store.objects(), [])

    def test_scaling_to_no_executors_with_a_projected_token(self):
        token = from_manual("token.yaml").replace("YOUR_ROLE", f'"{self.store.role}"')
        settings = {
            "spark.shuffle.dovetail.s3.sts-endpoint": store.ENDPOINT,
            "spark.dynamicAllocation.executorIdleTimeout": "2s",
            "spark.dynamicAllocation.maxExecutors": 1,
        }
        self.start("scaling", [token, small_volume("Memory")], settings)
        self.job.map()
        self.wait_for_executors(0)
        outcome = self.reduce_with_no_map_run_again()
        self.assertEqual(outcome["taskFailures"], [])
        self.assertNotEqual(outcome["mapHosts"], outcome["reduceHosts"])

        with self.subTest("a driver that is deleted with grace empties the root"):
            self.assertGreaterEqual(len(self.store.objects()), MAPS)
            self.cluster.kubectl("delete", "pod", self.app.driver)
            self.assertEqual(self.store.objects(), [])
