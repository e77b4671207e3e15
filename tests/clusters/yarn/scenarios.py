"""What must hold on YARN with and without Kerberos."""

import os
import signal

from application import DRIVER, EXECUTOR
from network import wait_until


class Scenarios:
    """For a YarnTest with two workers, `client_spark`, `cluster_spark` and `login`."""

    def test_a_client_loses_no_output_when_dynamic_allocation_takes_every_executor(self):
        settings = {
            "spark.dynamicAllocation.enabled": "true",
            "spark.dynamicAllocation.maxExecutors": 1,
            "spark.dynamicAllocation.executorIdleTimeout": "5s",
            "spark.scheduler.minRegisteredResourcesRatio": 0,
        }
        job = self.submit(self.client_spark, "client", settings, env=self.login)
        job.accept()
        job.map(maps=8)
        self.assert_stored(8)
        job.wait_for_executors(0)
        wait_until("the executors have exited", lambda: not self.hadoop.processes(EXECUTOR))
        self.assert_undisturbed(job.reduce())
        self.finish(job)

    def test_a_job_in_the_cluster_outlives_a_node_manager_and_its_own_master(self):
        settings = {"spark.executor.instances": 2, "spark.shuffle.dovetail.lease.timeout": "20s"}
        job = self.submit(self.cluster_spark, "cluster", settings, env=self.login)
        first = job.accept()
        mapped = job.map(maps=8, mapMillis=500)
        self.assert_stored(8)

        ((drivers_host, driver),) = self.hadoop.processes(DRIVER)
        (victim,) = set(self.hadoop.workers) - {drivers_host}
        self.assertIn(victim.name, mapped["mapHosts"])
        self.hadoop.end_worker(victim)
        self.hadoop.add_worker()
        wait_until("YARN misses it", lambda: self.hadoop.yarn("nodes?states=LOST")["nodes"])
        outcome = job.reduce()
        self.assertEqual((outcome["mapsRunAgain"], outcome["fetchFailures"]), (0, 0))
        self.assertNotIn(victim.name, outcome["reduceHosts"])

        left = set(self.hadoop.files())
        os.kill(driver, signal.SIGKILL)
        self.assertEqual(job.accept(), first | {"attempt": "2"})
        job.map(maps=8)
        wait_until("the first attempt is reaped", lambda: left.isdisjoint(self.hadoop.files()))
        self.assert_stored(8)
        self.assert_undisturbed(job.reduce())
        self.finish(job)
