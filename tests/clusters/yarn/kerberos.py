"""MIT's key distribution centre, on one host."""

import os
from pathlib import Path

from network import run, wait_until

INSTALLED = Path(os.environ["DOVETAIL_TOOLS"], "kerberos")
REALM = "DOVETAIL.TEST"

CONFIGURATION = """
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_canonicalize_hostname = false
qualify_shortname = ""
udp_preference_limit = 1
default_ccache_name = {folder}/nobody-has-a-ticket-here

[realms]
{realm} = {{
  kdc = {host}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}

[logging]
kdc = STDERR
"""


class Realm:
    def __init__(self, host, folder):
        self.host, self.folder = host, folder
        self.configuration = folder / "krb5.conf"
        text = CONFIGURATION.format(realm=REALM, host=host.name, folder=folder)
        self.configuration.write_text(text)
        self.environment = {"KRB5_CONFIG": str(self.configuration)}
        self._run("sbin/kdb5_util", "create", "-s", "-P", "master-password")
        host.start("kdc", INSTALLED / "sbin/krb5kdc", "-n", env=self.environment)
        wait_until("the KDC listens", lambda: host.run("ss", "-Hlnt", "sport = :88"))

    def _run(self, program, *arguments):
        run(INSTALLED / program, *arguments, env=self.environment)

    def keytab(self, name):
        return self.folder / f"{name}.keytab"

    def add(self, principal):
        """Its key goes in the keytab of its name's first part."""
        self._run("sbin/kadmin.local", "addprinc", "-randkey", principal)
        keytab = self.keytab(principal.split("/")[0])
        self._run("sbin/kadmin.local", "ktadd", "-k", keytab, principal)

    def log_in(self, user):
        """Returns the variables of a shell in which the user has run kinit."""
        cache = f"FILE:{self.folder / user}.tickets"
        self._run("bin/kinit", "-k", "-t", self.keytab(user), "-c", cache, user)
        return {"KRB5CCNAME": cache}
