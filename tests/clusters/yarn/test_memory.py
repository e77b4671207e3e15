"""Executors at Spark's default overhead, with the JVM's usual flags and their whole heap in use."""

import os
import re
import signal
from pathlib import Path

from application import EXECUTOR, NEWEST, YarnTest
from hadoop import QUICK_JVM, Hadoop
from network import wait_until

PROPERTIES = {
    # Otherwise the node manager leaves the limits to cgroups, even where it has none.
    "yarn.nodemanager.resource.memory.enforced": "false",
    "yarn.nodemanager.resource.memory-mb": 10_000,
    "yarn.scheduler.maximum-allocation-mb": 10_000,
    "yarn.nodemanager.resource.cpu-vcores": 33,
    "yarn.scheduler.maximum-allocation-vcores": 32,
}
SHUFFLED_ROWS = 512_000


class MemoryTest(YarnTest):
    @classmethod
    def setUpClass(cls):
        cls.hadoop = Hadoop("memory", workers=1, properties=PROPERTIES)

    def test_the_node_manager_kills_a_container_that_passes_its_limit(self):
        settings = {
            "spark.driver.memoryOverhead": "1m",
            "spark.driver.extraJavaOptions": f"{QUICK_JVM} -Xms512m -XX:+AlwaysPreTouch",
            "spark.yarn.maxAppAttempts": 1,
        }
        self.assertNotEqual(self.submit(NEWEST, "cluster", settings).submitter.wait(180), 0)
        (failed,) = self.hadoop.yarn("apps?states=FAILED")["apps"]["app"]
        self.assertIn("beyond the 'PHYSICAL' memory limit", failed["diagnostics"])

    def test_1_slot(self):
        self.shuffle(slots=1, heap=1024)

    def test_8_slots(self):
        self.shuffle(slots=8, heap=2048)

    def test_32_slots(self):
        """With 32 cores and half this heap, the JVM alone passes the default overhead."""
        self.shuffle(slots=32, heap=8192)

    def shuffle(self, slots, heap):
        flags = f"-XX:+UseG1GC -XX:ActiveProcessorCount={slots} -Xms{heap}m -XX:+AlwaysPreTouch"
        settings = {
            "spark.executor.cores": slots,
            "spark.executor.memory": f"{heap}m",
            "spark.executor.extraJavaOptions": flags,
            # As many as on a machine that has these cores.
            "spark.shuffle.dovetail.threads": min(max(slots, 2), 8),
        }
        job = self.submit(NEWEST, "client", settings)
        job.accept()
        maps = max(slots, 4)
        job.map(maps=maps, rows=SHUFFLED_ROWS // maps, reducers=64)
        outcome = job.reduce()
        self.assertEqual(outcome["executorsRemoved"], [])
        peaks = [self.peak_mib()]

        # The next executor has no copies, and reads HDFS.
        ((_, first),) = self.hadoop.processes(EXECUTOR)
        os.kill(first, signal.SIGKILL)
        wait_until("it is missed", lambda: job.ask("executors")["executors"] == 0)
        outcome = job.reduce()
        self.assert_undisturbed(outcome)
        self.assertEqual({line.split(":")[0] for line in outcome["executorsRemoved"]}, {"1"})
        peaks.append(self.peak_mib())

        overhead = max(384, heap // 10)
        print(f"{slots} slots: {[peak - heap for peak in peaks]} of {overhead} MiB beside the heap")
        # The node manager only samples, and could miss a peak.
        self.assertTrue(all(heap < peak < heap + overhead for peak in peaks), peaks)
        self.finish(job)

    def peak_mib(self):
        ((_, pid),) = self.hadoop.processes(EXECUTOR)
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024
