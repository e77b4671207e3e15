"""A cluster that takes users' names on trust."""

from application import NEWEST, OLDEST, YarnTest
from hadoop import Hadoop
from scenarios import Scenarios


class PlainTest(Scenarios, YarnTest):
    client_spark, cluster_spark = NEWEST, OLDEST
    login = None

    @classmethod
    def setUpClass(cls):
        cls.hadoop = Hadoop("plain", workers=2)
