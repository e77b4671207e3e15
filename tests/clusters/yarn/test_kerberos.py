"""A cluster with Kerberos, which encrypts its calls and its transfers."""

from application import NEWEST, OLDEST, YarnTest
from hadoop import ROOT, USER, Hadoop
from scenarios import Scenarios

PROPERTIES = {
    "hadoop.rpc.protection": "privacy",
    "dfs.data.transfer.protection": "privacy",
    "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
    "hadoop.proxyuser.livy.hosts": "gateway",
    "hadoop.proxyuser.livy.users": USER,
}


class KerberosTest(Scenarios, YarnTest):
    client_spark, cluster_spark = OLDEST, NEWEST

    @classmethod
    def setUpClass(cls):
        cls.hadoop = Hadoop("kerberos", workers=2, secure=True, properties=PROPERTIES)
        cls.login = cls.hadoop.realm.log_in(USER)

    def test_a_proxy_user_owns_what_the_driver_writes_too(self):
        self.hadoop.realm.add("livy")
        login = self.hadoop.realm.log_in("livy")
        job = self.submit(NEWEST, "client", options=["--proxy-user", USER], env=login)
        job.accept()
        job.map(maps=2)
        self.assert_stored(2)
        self.assert_undisturbed(job.reduce())
        self.finish(job)

    def test_the_command_takes_a_ticket_or_a_keytab_and_says_when_it_has_neither(self):
        check = ["check", f"hdfs://{ROOT}"]
        keytab = [
            f"--set=hdfs.principal={USER}",
            f"--set=hdfs.keytab={self.hadoop.realm.keytab(USER)}",
        ]
        for done in [
            self.hadoop.dovetail(*check, env=self.login),
            self.hadoop.dovetail(*check, *keytab),
        ]:
            self.assertEqual(done.returncode, 0, done.stdout)
        refused = self.hadoop.dovetail(*check)
        self.assertNotEqual(refused.returncode, 0)
        self.assertIn("needs a Kerberos ticket, `hdfs.keytab`, or a current", refused.stdout)
