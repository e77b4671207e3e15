"""Trino across hosts. Each query's rows must be those that it gives with no exchange manager."""

import os
import unittest
from contextlib import ExitStack

from faults import Cut, bad_link
from network import DISK, Host, Network, wait_until
from trino_cluster import QueryFailed, TrinoCluster

from store import Store

SQL = """SELECT l_orderkey, count(*), sum(l_extendedprice), max(l_comment)
         FROM tpch.tiny.lineitem GROUP BY 1"""
ORDERS = 15_000


def setUpModule():
    global network, store
    network = Network(os.environ["CLUSTER_LOGS"])
    unittest.addModuleCleanup(network.end)
    store = Store(network)


class OnAStore(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        # Workers read the store, however small the outputs are. The coordinator outlasts a hold.
        settings = store.settings | {"inline.size": "0", "retry.timeout": "3m"}
        cls.cluster = TrinoCluster(network, "s3", settings)
        cls.addClassCleanup(cls.cluster.end)
        cls.cluster.fill()
        cls.expected = cls.cluster.without_exchange(SQL)
        assert len(cls.expected) == ORDERS

    def setUp(self):
        self.cluster.fill()
        self.victim = self.cluster.workers[0]

    def tearDown(self):
        wait_until("the store is empty", lambda: not store.contents())

    def held(self):
        """No stage can read another's output while the coordinator cannot see the store."""
        return Cut(self.cluster.coordinator, [store.host])

    def scan(self):
        query = self.cluster.query(SQL)
        wait_until("the table is scanned", query.has_scanned)
        self.assertIn(self.victim.name, [task["nodeId"] for task in query.tasks(scans_only=True)])
        self.assertTrue(store.outputs())
        return query

    def assert_right(self, query, scans_only):
        """The rows are right, and no task, or no scan, had a second attempt."""
        self.assertTrue(query.rows() == self.expected, "wrong rows")
        tasks = [task["taskId"] for task in query.tasks(scans_only)]
        self.assertTrue(tasks)
        self.assertEqual([], [task for task in tasks if not task.endswith(".0")])

    def test_a_host_that_is_cut_from_its_peers_costs_no_task(self):
        with Cut(self.victim, self.cluster.workers[1:]):
            self.assert_right(self.cluster.query(SQL), scans_only=False)

    def test_a_short_cut_from_the_store_costs_no_task(self):
        with Cut(self.victim, [store.host]) as cut:
            query = self.cluster.query(SQL)
            cut.await_drops(500)
        self.assert_right(query, scans_only=False)

    def test_delay_and_loss_cost_no_task(self):
        with bad_link(self.victim) as crossed:
            self.assert_right(self.cluster.query(SQL), scans_only=False)
            self.assertGreater(crossed(), 100_000)

    def test_a_host_that_is_cut_from_everything_between_stages_costs_no_scan(self):
        with self.held():
            query = self.scan()
            cut = Cut(self.victim, self.cluster.others(self.victim))
            self.enterContext(cut)
        self.assert_right(query, scans_only=True)

    def test_a_host_that_ends_in_mid_task_costs_only_that_task(self):
        """It is no scan, since Trino ties each split of TPC-H to one node."""

        def busy_workers():
            nodes = [task["nodeId"] for task in query.tasks() if task["state"] == "RUNNING"]
            return [host for host in self.cluster.workers if host.name in nodes]

        with ExitStack() as stalls:
            with self.held():
                query = self.scan()
                stalls.enter_context(Cut(store.host, self.cluster.workers))
            victim = wait_until("a later task runs", busy_workers)[0]
            self.cluster.end_worker(victim)
        self.assert_right(query, scans_only=True)
        failed = {task["nodeId"] for task in query.tasks() if task["state"] == "FAILED"}
        self.assertEqual({victim.name}, failed)

    def test_new_workers_with_wrong_clocks_read_what_the_old_ones_wrote(self):
        with self.held():
            query = self.scan()
            # Trino's own tokens allow its nodes less than five minutes.
            for worker, skew in zip(list(self.cluster.workers), (120, -120), strict=True):
                self.cluster.end_worker(worker, Host.end)
                self.cluster.add_worker(skew)
            self.cluster.fill()
        self.assert_right(query, scans_only=True)


class OnAFolder(unittest.TestCase):
    def test_a_root_that_the_hosts_do_not_share_is_named(self):
        root = DISK / "root"
        cluster = TrinoCluster(network, "folder", {"root": root})
        self.addCleanup(cluster.end)
        cluster.fill(workers=1)
        with self.assertRaisesRegex(QueryFailed, f"{root}.* is not shared between the nodes"):
            cluster.query(SQL).rows()

        cluster.workers[0].run("mount", "--bind", cluster.coordinator.disk / "root", root)
        self.assertTrue(cluster.query(SQL).rows() == cluster.without_exchange(SQL), "wrong rows")


if __name__ == "__main__":
    unittest.main()
