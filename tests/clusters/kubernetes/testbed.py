"""The cluster and the store that all the tests share."""

import functools
import unittest

import shuffle_job
from application import SPARK_HOME, Application, prepare_namespace
from cluster import Cluster

from store import Store


@functools.cache
def start():
    cluster = Cluster(shuffle_job.TOP / "target/clusters/kubernetes", SPARK_HOME)
    prepare_namespace(cluster)
    return cluster, Store(cluster)


class KubernetesTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.cluster, cls.store = start()

    def application(self, name, *patches):
        application = Application(self.cluster, name, patches)
        self.addCleanup(application.remove)
        return application
