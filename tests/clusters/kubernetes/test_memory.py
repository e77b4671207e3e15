"""No executor is killed for its memory at Spark's default overhead."""

import time

from application import from_manual
from cluster import memory_group
from testbed import KubernetesTest

MIB = 1 << 20
ROWS = 3_000_000
# Two, so that they also serve and fetch copies.
EXECUTORS = 2


def held_mib(pod):
    """What the kernel cannot take back from a pod's processes: their own pages, and tmpfs."""
    try:
        counts = dict(
            line.split() for line in (memory_group(pod) / "memory.stat").read_text().splitlines()
        )
    except OSError:
        return 0
    return (int(counts["total_rss"]) + int(counts["total_shmem"])) // MIB


class MemoryTest(KubernetesTest):
    def test_1_slot(self):
        self.check(slots=1, heap_mib=1024, overhead_mib=384)

    def test_8_slots(self):
        self.check(slots=8, heap_mib=2048, overhead_mib=384)

    def test_32_slots(self):
        self.check(slots=32, heap_mib=4096, overhead_mib=409)

    def check(self, slots, heap_mib, overhead_mib):
        application = self.application(f"slots-{slots}", from_manual("keys.yaml"))
        # The whole heap is resident, as in a long job. The JVM and malloc see a core for each slot.
        flags = f"-XX:+AlwaysPreTouch -XX:+UseG1GC -XX:ActiveProcessorCount={slots}"
        settings = {
            "spark.executor.cores": slots,
            "spark.executor.memory": f"{heap_mib}m",
            "spark.executor.extraJavaOptions": flags,
            "spark.executorEnv.MALLOC_ARENA_MAX": 8 * slots,
            "spark.dynamicAllocation.enabled": "false",
            "spark.executor.instances": EXECUTORS,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "5m",
            "spark.kubernetes.executor.deleteOnTermination": "false",
            "spark.task.maxFailures": 1,
        }
        maps = EXECUTORS * max(slots, 4)
        application.submit(settings, "io.dovetail.clusters.SqlJob", [ROWS, maps])
        samples = []

        def has_ended():
            executors = application.pods("executor").values()
            for _ in range(20):
                samples.extend(map(held_mib, executors))
                time.sleep(0.1)
            return not application.live_pods("driver") + application.live_pods("executor")

        self.cluster.wait_until("the job has ended", has_ended, seconds=900)
        executors = application.pods("executor")
        self.assertEqual(len(executors), EXECUTORS)
        for name, pod in executors.items():
            [status], [container] = pod["status"]["containerStatuses"], pod["spec"]["containers"]
            self.assertEqual(status["state"]["terminated"]["reason"], "Completed")
            limit = container["resources"]["limits"]["memory"]
            self.assertEqual(limit, f"{heap_mib + overhead_mib}Mi")
            self.assertIn("Dovetail's native memory budget", application.log(name))
        self.assertIn(f"{ROWS} rows are right", application.log(application.driver))
        self.assertEqual(self.store.objects(), [])
        beside_heap = max(samples) - heap_mib
        self.assertGreater(beside_heap, 0)
        print(f"{beside_heap} of {overhead_mib} MiB beside the heap", end=" ", flush=True)
