"""MinIO, whose token service trusts the cluster's service accounts."""

import re
import shutil

from cluster import SERVER, TOOLS
from network import BRIDGE_ADDRESS

ADDRESS = f"{BRIDGE_ADDRESS}:9000"
ENDPOINT = f"http://{ADDRESS}"
ACCESS_KEY = "dovetail-test"
SECRET_KEY = "dovetail-test-secret"
AUDIENCE = "shuffle"


class Store:
    def __init__(self, cluster):
        cluster.kubectl(
            *["create", "clusterrolebinding", "discovery", "--group=system:unauthenticated"],
            "--clusterrole=system:service-account-issuer-discovery",
        )
        self._bucket = cluster.folder / "minio/data/shuffle"
        self._bucket.mkdir(parents=True)
        trusted = cluster.folder / "minio/certificates/CAs"
        trusted.mkdir(parents=True)
        shutil.copy(cluster.certificate, trusted)
        self.process = cluster.start(
            TOOLS / "minio/bin/minio",
            *["server", "--address", ADDRESS, "--certs-dir", trusted.parent, self._bucket.parent],
            env={
                "MINIO_ROOT_USER": ACCESS_KEY,
                "MINIO_ROOT_PASSWORD": SECRET_KEY,
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
                "MINIO_IDENTITY_OPENID_CONFIG_URL": f"{SERVER}/.well-known/openid-configuration",
                "MINIO_IDENTITY_OPENID_CLIENT_ID": AUDIENCE,
                "MINIO_IDENTITY_OPENID_ROLE_POLICY": "readwrite",
            },
        )
        log = cluster.logs / "minio.log"
        self.role = cluster.wait_until(
            "MinIO names its role", lambda: re.search(r"arn:minio:\S+", log.read_text())
        )[0]

    def objects(self):
        return sorted(str(it.parent) for it in self._bucket.rglob("xl.meta"))
