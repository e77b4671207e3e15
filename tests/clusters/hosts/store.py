"""MinIO, on a host of its own."""

import os
import urllib.request
from pathlib import Path

from network import DISK, wait_until

TOOLS = Path(os.environ["DOVETAIL_TOOLS"])
ACCESS_KEY, SECRET_KEY = "dovetail-test", "dovetail-test-secret"


def fetch(url, data=None):
    """The body of a reply, or None if there is no good one yet."""
    request = urllib.request.Request(url, data, {"X-Trino-User": "test"})
    try:
        with urllib.request.urlopen(request, timeout=60) as reply:
            return reply.read()
    except OSError:
        return None


class Store:
    def __init__(self, network):
        self.host = network.add_host("store")
        self._data = self.host.disk / "data"
        (self._data / "shuffle").mkdir(parents=True)
        self.host.start(
            "minio",
            *(TOOLS / "minio/bin/minio", "server", "--certs-dir", DISK / "certs", DISK / "data"),
            env={
                "MINIO_ROOT_USER": ACCESS_KEY,
                "MINIO_ROOT_PASSWORD": SECRET_KEY,
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
            },
        )
        endpoint = "http://store:9000"
        wait_until("MinIO is up", lambda: fetch(f"{endpoint}/minio/health/cluster") is not None)
        self.settings = {
            "root": "s3://shuffle/root",
            "s3.endpoint": endpoint,
            "s3.region": "us-east-1",
            "s3.access-key": ACCESS_KEY,
            "s3.secret-key": SECRET_KEY,
            # So that a lasting cut need not last five minutes.
            "retry.timeout": "20s",
            "request.timeout": "5s",
        }

    def contents(self):
        """The objects and open uploads, read from MinIO's disk."""
        return [
            os.path.relpath(folder, self._data)
            for top in ("shuffle", ".minio.sys/multipart")
            for folder, _, files in os.walk(self._data / top)
            if "xl.meta" in files
        ]

    def outputs(self):
        return [name for name in self.contents() if not name.startswith("shuffle/root/leases/")]
