"""Spark across hosts. Each reduce stage checks every row, and each test what is left after it."""

import os
import time
import unittest
from contextlib import ExitStack

from faults import Cut, bad_link, with_clock
from network import DISK, Host, Network, run, wait_until
from shuffle_job import JobFailed
from spark_cluster import SparkCluster, nameless_files

from store import Store

MAPS = 9


def setUpModule():
    global network, store, cluster
    network = Network(os.environ["CLUSTER_LOGS"])
    unittest.addModuleCleanup(network.end)
    store = Store(network)
    cluster = SparkCluster(network)


def names(hosts):
    return sorted(host.name for host in hosts)


class OnAStore(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.job = cluster.submit(store.settings)

    @classmethod
    def tearDownClass(cls):
        cluster.stop_job()
        assert store.contents() == [], store.contents()

    def setUp(self):
        cluster.fill()
        self.victim = cluster.workers[0]

    def tearDown(self):
        self.job.ask("drop")
        wait_until("the outputs are deleted", lambda: not store.outputs())
        wait_until("the copies are gone", lambda: not any(map(nameless_files, cluster.workers)))

    def map_everywhere(self):
        self.assertEqual(names(cluster.workers), self.job.map(maps=MAPS)["mapHosts"])
        self.assertEqual(MAPS, len(store.outputs()))
        self.assertTrue(all(map(nameless_files, cluster.workers)))

    def map_until_the_victim_has_uploads_behind(self):
        """The victim must be cut from the store. Its second copy shows that its first task ended."""
        self.job.send("map", maps=MAPS, mapMillis=1000)
        wait_until("the victim has ended a map", lambda: len(nameless_files(self.victim)) >= 2)

    def assert_no_map_ran_again(self, outcome):
        self.assertEqual((MAPS, 0), (outcome["maps"], outcome["mapsRunAgain"]), outcome)
        self.assertEqual(0, outcome["fetchFailures"], outcome)

    def assert_unharmed(self, outcome):
        self.assert_no_map_ran_again(outcome)
        self.assertEqual([], outcome["taskFailures"] + outcome["executorsRemoved"])

    def assert_only_lost_uploads_ran_again(self, lost):
        """Waits for the map stage. The maps must have run again before any reducer started."""
        mapped = self.job.receive()
        self.assertIn(mapped["mapsRunAgain"], range(1, lost + 1), mapped)
        reduced = self.job.reduce()
        self.assertEqual(mapped["mapsRunAgain"], reduced["mapsRunAgain"], reduced)
        self.assertEqual(0, reduced["fetchFailures"], reduced)

    def test_reducers_that_are_cut_from_the_store_read_their_peers(self):
        self.map_everywhere()
        with Cut(store.host, cluster.workers):
            self.assert_unharmed(self.job.reduce())

    def test_a_host_that_is_cut_from_its_peers_costs_no_task(self):
        self.map_everywhere()
        with Cut(self.victim, cluster.peers(self.victim)) as cut:
            outcome = self.job.reduce()
            self.assertGreater(cut.dropped_bytes(), 0)
        self.assert_unharmed(outcome)
        self.assertIn(self.victim.name, outcome["reduceHosts"])

    def test_a_short_cut_from_the_store_costs_no_task(self):
        with Cut(self.victim, [store.host]) as cut:
            self.map_until_the_victim_has_uploads_behind()
            cut.await_drops()
        self.job.receive()
        self.assert_unharmed(self.job.reduce())

    def test_a_lasting_cut_from_the_store_moves_the_maps_elsewhere(self):
        with Cut(self.victim, [store.host]):
            self.map_until_the_victim_has_uploads_behind()
            self.assert_only_lost_uploads_ran_again(MAPS)

    def test_a_host_that_is_cut_from_everything_between_stages_costs_no_map(self):
        self.map_everywhere()
        with Cut(self.victim, cluster.others(self.victim)):
            outcome = self.job.reduce()
        self.assert_no_map_ran_again(outcome)
        self.assertEqual(1, len(outcome["executorsRemoved"]), outcome)
        self.assertEqual(names(cluster.peers(self.victim)), outcome["reduceHosts"])

    def test_a_host_that_is_cut_from_everything_in_mid_upload_costs_only_those_maps(self):
        with Cut(self.victim, [store.host]):
            self.map_until_the_victim_has_uploads_behind()
            with Cut(self.victim, cluster.others(self.victim)):
                self.assert_only_lost_uploads_ran_again(len(nameless_files(self.victim)))

    def test_delay_and_loss_cost_no_task(self):
        with bad_link(self.victim) as crossed:
            self.job.map(maps=MAPS, rows=100)
            self.assert_unharmed(self.job.reduce())
            self.assertGreater(crossed(), 100_000)

    def test_a_host_that_ends_between_stages_costs_no_map(self):
        self.map_everywhere()
        cluster.end_worker(self.victim)
        self.assert_no_map_ran_again(self.job.reduce())

    def test_a_host_that_ends_in_mid_upload_costs_only_those_maps(self):
        with Cut(self.victim, [store.host]):
            self.map_until_the_victim_has_uploads_behind()
            lost = len(nameless_files(self.victim))
            cluster.end_worker(self.victim, Host.end)
        self.assert_only_lost_uploads_ran_again(lost)

    def test_new_workers_read_what_the_old_ones_wrote(self):
        self.map_everywhere()
        for worker in list(cluster.workers):
            cluster.end_worker(worker, Host.end)
        cluster.fill()
        outcome = self.job.reduce()
        self.assert_no_map_ran_again(outcome)
        self.assertEqual(names(cluster.workers), outcome["reduceHosts"])

    def test_clocks_that_are_ten_minutes_off_cost_no_task(self):
        for worker, skew in zip(cluster.workers[:2], (600, -600), strict=True):
            cluster.end_worker(worker, Host.end)
            host = cluster.add_worker(skew)
            shown = int(host.run(*with_clock(skew), "date", "+%s"))
            self.assertAlmostEqual(skew, shown - time.time(), delta=100)
        cluster.fill()
        self.map_everywhere()
        with ExitStack() as cuts:
            for worker in cluster.workers[:2]:
                cuts.enter_context(Cut(worker, cluster.peers(worker)))
            self.assert_unharmed(self.job.reduce())

    def test_a_clock_that_the_store_refuses_is_named(self):
        cluster.end_worker(self.victim, Host.end)
        skewed = cluster.add_worker(7200)
        self.addCleanup(cluster.end_worker, skewed, Host.end)
        cluster.fill()
        self.job.map(maps=MAPS, mapMillis=1000)
        outcome = self.job.reduce()
        self.assertEqual(0, outcome["fetchFailures"], outcome)
        self.assertTrue(outcome["taskFailures"], outcome)
        for failure in outcome["taskFailures"]:
            self.assertRegex(failure, f"^{skewed.name}: .*RequestTimeTooSkewed")


class OnAFolder(unittest.TestCase):
    def test_a_root_is_refused_until_the_hosts_share_it(self):
        root = DISK / "share/root"
        share = network.folder / "share"
        share.mkdir()

        def mount(host):
            (host.disk / "share").mkdir(exist_ok=True)
            host.run("mount", "--bind", share, root.parent)

        mount(cluster.driver)
        job = cluster.submit({"root": root})
        self.addCleanup(cluster.stop_job)
        cluster.fill()
        with self.assertRaisesRegex(JobFailed, f"{root} is not shared.* but not on this one"):
            job.map()
        for worker in cluster.workers:
            (worker.disk / "share/root").mkdir(parents=True)
        with self.assertRaisesRegex(JobFailed, f"{root} is not shared.* cannot see a file"):
            job.map()
        for worker in cluster.workers:
            wait_until(
                "its own folder is empty", lambda w=worker: not os.listdir(w.disk / "share/root")
            )
            mount(worker)

        self.assertEqual(names(cluster.workers), job.map()["mapHosts"])
        cluster.end_worker(cluster.workers[0], Host.end)
        self.assertEqual(0, job.reduce()["mapsRunAgain"])
        self.doCleanups()
        self.assertEqual("", run("find", share, "-type", "f"))


if __name__ == "__main__":
    unittest.main()
