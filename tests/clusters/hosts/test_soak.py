"""One Spark application shuffles for SOAK_MINUTES, while random faults strike its hosts.

The driver and one executor are spared the faults that would end them, so that their growth shows.
So all workers end only in the first round and in the last.
"""

import os
import random
import re
import statistics
import time
import unittest
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from faults import Cut, bad_link, power_off
from network import Host, Network, wait_until
from spark_cluster import SparkCluster, executors_on, nameless_files

from store import Store

SECONDS = float(os.environ["SOAK_MINUTES"]) * 60
PAUSE_SECONDS = 4

# How much the median of the last quarter may exceed that of the second. Spark's pools and the
# compiled code vary by this much. A leak of one thread, descriptor or copy in a round is far more.
ALLOWED_GROWTH = {"threads": 6, "descriptors": 6, "resident MiB": 24, "heap MiB": 6}

# Spark's own records of old jobs would pass for growth.
FEW_RECORDS = {
    f"spark.ui.retained{kind}": 5 for kind in ("Jobs", "Stages", "Tasks", "DeadExecutors")
}


def threads(pid):
    """Their names, but for the pools in which Spark starts up to 100 and ends each in a minute."""
    names = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            names.append((thread / "comm").read_text().strip())
    return [name for name in names if not name.startswith("block-manager-")]


def usage(pid, heap_bytes):
    status = Path(f"/proc/{pid}/status").read_text()
    return {
        "threads": len(threads(pid)),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "resident MiB": int(re.search(r"VmRSS:\s*(\d+)", status)[1]) >> 10,
        "heap MiB": heap_bytes >> 20,
    }


class Soak(unittest.TestCase):
    def setUp(self):
        self.random = random.Random(os.environ["SOAK_SEED"])
        network = Network(os.environ["CLUSTER_LOGS"])
        self.addCleanup(network.end)
        self.store = Store(network)
        self.cluster = SparkCluster(network)
        self.job = self.cluster.submit(self.store.settings, FEW_RECORDS)
        self.cluster.fill()
        self.totals = Counter()

    def any_worker(self):
        return self.random.choice(self.cluster.workers)

    def mortal_worker(self):
        return self.random.choice(self.cluster.workers[1:])

    @contextmanager
    def cut_from_peers(self):
        host = self.any_worker()
        with Cut(host, self.cluster.peers(host)):
            yield

    @contextmanager
    def cut_from_store(self):
        with Cut(self.any_worker(), [self.store.host]):
            yield

    @contextmanager
    def cut_from_everything(self):
        host = self.mortal_worker()
        with Cut(host, self.cluster.others(host)):
            yield

    @contextmanager
    def delay_and_loss(self):
        with bad_link(self.any_worker()):
            yield

    @contextmanager
    def end_a_host(self):
        self.cluster.end_worker(self.mortal_worker(), self.random.choice([power_off, Host.end]))
        yield

    @contextmanager
    def skew_a_clock(self):
        self.cluster.end_worker(self.mortal_worker(), Host.end)
        self.cluster.add_worker(self.random.choice([-600, 600]))
        yield

    @contextmanager
    def end_all_workers(self):
        for worker in list(self.cluster.workers):
            self.cluster.end_worker(worker, Host.end)
            self.cluster.add_worker()
        yield

    @contextmanager
    def no_fault(self):
        yield

    def faults(self):
        """Each comes up once in a while, and the mild ones more often, since they are quick."""
        mild = [self.cut_from_peers, self.cut_from_store, self.delay_and_loss, self.no_fault]
        harsh = [self.cut_from_everything, self.end_a_host, self.skew_a_clock]
        while True:
            yield from self.random.sample(3 * mild + harsh, 3 * len(mild) + len(harsh))

    def run_round(self, fault):
        """The fault begins at some moment of either stage, and is over in seconds or stays."""
        struck = self.random.choice(["map", "reduce"])
        lasts = self.random.choice([1, 3, 6, None])
        shape = {"maps": self.random.randint(4, 12), "rows": self.random.choice([20, 300, 300])}
        outcomes = {}
        with ExitStack() as faults:
            for stage in ("map", "reduce"):
                self.job.send(stage, **shape, mapMillis=200, reduceMillis=200)
                if stage == struck:
                    time.sleep(self.random.uniform(0, 0.6))
                    faults.enter_context(fault())
                    # A reducer may have to wait for the store, and Spark tries it only four times.
                    if lasts or fault == self.cut_from_store:
                        time.sleep(lasts or 25)
                        faults.close()
                outcomes[stage] = self.job.receive()
        outcome = outcomes["reduce"]
        self.assertEqual(shape["maps"] * shape["rows"], outcome["rows"])
        self.assertEqual(0, outcome["fetchFailures"], outcome)
        self.assertEqual(outcomes["map"]["mapsRunAgain"], outcome["mapsRunAgain"], outcome)
        counts = {
            "rows": outcome["rows"],
            "maps run again": outcome["mapsRunAgain"],
            "failed tasks": len(outcome["taskFailures"]),
        }
        self.totals.update(counts | {"rounds": 1, fault.__name__: 1})
        print(f"{fault.__name__} in {struck} for {lasts or 'long'}: {counts}", flush=True)
        self.job.ask("drop")
        self.cluster.fill()

    def measure(self):
        driver, worker = self.cluster.driver, self.cluster.workers[0]
        wait_until("the copies are gone", lambda: not nameless_files(worker))
        heaps = self.job.ask("heaps")
        (driver_pid,), (executor_pid,) = driver.pids("^java .*SparkSubmit"), executors_on(worker)
        self.executors.add(executor_pid)
        for host, pid in ((driver, driver_pid), (worker, executor_pid)):
            with open(host.log("threads"), "a") as log:
                print(Counter(re.sub(r"\d+", "", name) for name in threads(pid)), file=log)
        return {
            "driver": usage(driver_pid, heaps[driver.name]),
            "executor": usage(executor_pid, heaps[worker.name]),
        }

    def test_no_wrong_row_no_hang_and_no_growth(self):
        end = time.monotonic() + SECONDS
        self.executors, samples = set(), []
        self.run_round(self.end_all_workers)
        for fault in self.faults():
            if time.monotonic() > end:
                break
            self.run_round(fault)
            time.sleep(PAUSE_SECONDS)
            samples.append(self.measure())
            print(f"    {samples[-1]}", flush=True)
        self.run_round(self.end_all_workers)
        self.cluster.stop_job()
        print(dict(self.totals))
        self.assertEqual([], self.store.contents())
        self.assertEqual(1, len(self.executors), "the executor that was measured was replaced")
        self.assert_no_growth(samples)

    def assert_no_growth(self, samples):
        """The first quarter is for warming up."""
        quarter = len(samples) // 4
        self.assertGreater(quarter, 0, "too few rounds to judge growth by")
        for process in ("driver", "executor"):
            for what, allowed in ALLOWED_GROWTH.items():
                early, late = (
                    statistics.median(sample[process][what] for sample in part)
                    for part in (samples[quarter : 2 * quarter], samples[-quarter:])
                )
                print(f"{process}, {what}: from {early} to {late}")
                with self.subTest(process=process, what=what):
                    self.assertLessEqual(late - early, allowed)


if __name__ == "__main__":
    unittest.main()
