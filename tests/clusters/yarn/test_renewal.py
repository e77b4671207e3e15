"""Jobs that outlive their first delegation tokens."""

import shutil
from pathlib import Path

from application import DRIVER, EXECUTOR, NEWEST, OLDEST, YarnTest
from hadoop import ROOT, USER, Hadoop
from kerberos import REALM
from network import wait_until

PROPERTIES = {
    "dfs.encrypt.data.transfer": "true",
    "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
    # The library does not use a token in its last minute.
    "dfs.namenode.delegation.token.max-lifetime": 120_000,
    "dfs.namenode.delegation.token.renew-interval": 60_000,
}

# Its tokens are named ha-hdfs:pair. The first of its two NameNodes is down.
NAME_SERVICE = {
    "dfs.nameservices": "pair",
    "dfs.ha.namenodes.pair": "down,up",
    "dfs.namenode.rpc-address.pair.down": "gateway:8020",
    "dfs.namenode.rpc-address.pair.up": "master:8020",
    "dfs.client.failover.proxy.provider.pair": (
        "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    ),
}


class RenewalTest(YarnTest):
    @classmethod
    def setUpClass(cls):
        properties = PROPERTIES | {"yarn.nodemanager.resource.memory-mb": 3600}
        cls.hadoop = Hadoop("renewal", 1, secure=True, properties=properties, clients=NAME_SERVICE)

    def test_new_tokens_reach_executors_and_a_driver_in_the_cluster(self):
        keytab = ["--principal", f"{USER}@{REALM}", "--keytab", self.hadoop.realm.keytab(USER)]
        settings = {
            "spark.security.credentials.renewalRatio": 0.25,
            # With no copies, reducers read HDFS.
            "spark.shuffle.dovetail.cache.size": 0,
        }
        other_cluster = {
            "spark.shuffle.dovetail.root": f"hdfs://pair{ROOT}",
            "spark.kerberos.access.hadoopFileSystems": "hdfs://pair",
        }
        jobs = []
        for version, mode, more in [(NEWEST, "client", {}), (OLDEST, "cluster", other_cluster)]:
            jobs.append(self.submit(version, mode, settings | more, keytab))
            jobs[-1].accept()
            jobs[-1].map(maps=2)
        self.assert_stored(4)

        containers = self.hadoop.processes(EXECUTOR) + self.hadoop.processes(DRIVER)
        self.assertEqual(len(containers), 3)
        files = [Path(f"/proc/{pid}/cwd/container_tokens") for _, pid in containers]
        self.wait_until_all_are_too_old(files)
        # The NameNode looks at a token only when a connection opens.
        cut = self.hadoop.master.run(
            "ss", "--kill", "-Htn", "state", "established", "sport = :8020"
        )
        self.assertGreaterEqual(cut.count(self.hadoop.workers[0].address), 3, cut)

        for job in jobs:
            self.assert_undisturbed(job.reduce())
            job.map(maps=2)
            outcome = job.reduce()
            self.assert_undisturbed(outcome)
            self.assertEqual(outcome["executorsRemoved"], [])
        self.assertEqual([file.stat().st_mode & 0o777 for file in files], [0o600] * 3)
        self.finish(*jobs)

    def wait_until_all_are_too_old(self, files):
        """Waits until the tokens that these files hold now no longer let the command in."""

        def is_let_in(copy):
            variables = {"HADOOP_TOKEN_FILE_LOCATION": copy}
            done = self.hadoop.dovetail("ls", f"hdfs://{ROOT}", env=variables)
            self.assertTrue(done.returncode == 0 or "delegation token" in done.stdout, done.stdout)
            return done.returncode == 0

        copies = [shutil.copy(file, self.hadoop.folder / f"{n}") for n, file in enumerate(files)]
        self.assertTrue(all(map(is_let_in, copies)))
        wait_until("the tokens are too old", lambda: not any(map(is_let_in, copies)))
