"""A Kubernetes cluster of one node, which is the test's own network namespace."""

import json
import os
import secrets
import ssl
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

import image
import names
from confinement import confine
from network import BRIDGE, BRIDGE_ADDRESS, Network, run, wait_until

TOOLS = Path(os.environ["DOVETAIL_TOOLS"])
KUBERNETES = TOOLS / "kubernetes"
RUNTIME = TOOLS / "container-runtime"
RUNTIME_SOCKET = "/run/containerd/containerd.sock"

# The API server has the first address of the services' range, so nothing needs kube-proxy.
SERVER = f"https://{BRIDGE_ADDRESS}:443"
SERVICE_RANGE = "10.77.0.0/24"
POD_RANGE = {"subnet": "10.77.0.0/16", "rangeStart": "10.77.1.1", "rangeEnd": "10.77.1.250"}

CONTROLLERS = [
    "endpointslice-controller",
    "garbage-collector-controller",
    "clusterrole-aggregation-controller",
    "root-ca-certificate-publisher-controller",
    "serviceaccount-controller",
]


def memory_group(pod):
    return Path(f"/sys/fs/cgroup/memory/kubepods/burstable/pod{pod['metadata']['uid']}")


class Cluster:
    """It ends with the namespaces. `logs` gets a file for each server and for each pod."""

    def __init__(self, logs, spark_home):
        network = Network(logs)
        confine(network)
        self.logs = network.logs
        self.folder = Path(tempfile.mkdtemp(prefix="kubernetes-"))
        self._servers = {}
        programs = [KUBERNETES / "bin", RUNTIME / "usr/bin", RUNTIME / "usr/sbin"]
        os.environ["PATH"] = ":".join([*map(str, programs), os.environ["PATH"]])
        self._make_credentials()
        self._start_api_server()
        self._start_runtime(spark_home)
        self.wait_until("the API server is ready", self._is_ready)
        self._start_controllers()
        self._start_kubelet()
        names.serve(BRIDGE_ADDRESS, self._find_service)
        threading.Thread(target=self._keep_pod_logs, daemon=True).start()
        self.wait_until("the node is ready", self._has_node)

    def start(self, program, *arguments, env=None):
        """Starts a server that must live as long as the cluster."""
        name = Path(program).name
        with open(self.logs / f"{name}.log", "w") as log:
            self._servers[name] = subprocess.Popen(
                [program, *map(str, arguments)],
                env=os.environ | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self._servers[name]

    def wait_until(self, what, condition, seconds=300):
        def check():
            for name, server in self._servers.items():
                if server.poll() is not None:
                    raise RuntimeError(f"{name} has ended: see {self.logs}/{name}.log")
            return condition()

        return wait_until(what, check, seconds)

    def get(self, path):
        """An object of the API, or None."""
        request = urllib.request.Request(SERVER + path, headers=self._authorization)
        try:
            with urllib.request.urlopen(request, context=self._tls) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return None

    def kubectl(self, *arguments, **options):
        return run("kubectl", f"--cache-dir={self.folder}/kubectl", *arguments, **options)

    def signal(self, pod, number):
        """Signals every process of a pod."""
        for group in memory_group(pod).glob("*/cgroup.procs"):
            for pid in group.read_text().split():
                os.kill(int(pid), number)

    def empty_dir(self, pod, name):
        volumes = self.folder / "kubelet/pods" / pod["metadata"]["uid"] / "volumes"
        return volumes / "kubernetes.io~empty-dir" / name

    def measure_volume(self, pod, name):
        """The bytes that the kubelet next finds in a volume, by which it evicts the pod."""
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())

        def measured():
            summary = self.get(f"/api/v1/nodes/{pod['spec']['nodeName']}/proxy/stats/summary")
            pods = [it for it in summary["pods"] if it["podRef"]["uid"] == pod["metadata"]["uid"]]
            volumes = [volume for it in pods for volume in it.get("volume", [])]
            return [it for it in volumes if it["name"] == name and it["time"] > now]

        return self.wait_until("the kubelet measures the volume", measured)[0]["usedBytes"]

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def _make_credentials(self):
        """One key serves TLS and signs service accounts' tokens. One user runs every server."""
        self.certificate, self._key = self.folder / "server.crt", self.folder / "server.key"
        run(
            *["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", 2],
            *["-subj", "/CN=kubernetes", "-keyout", self._key, "-out", self.certificate],
            *["-addext", f"subjectAltName=IP:{BRIDGE_ADDRESS},DNS:kubernetes.default.svc"],
            stderr=subprocess.DEVNULL,
        )
        token = secrets.token_hex()
        self._tokens = self.write("tokens.csv", f"{token},admin,admin,system:masters\n")
        self._authorization = {"Authorization": f"Bearer {token}"}
        self._tls = ssl.create_default_context(cafile=self.certificate)
        cluster = {"server": SERVER, "certificate-authority": str(self.certificate)}
        access = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        self._access = self.write("kubeconfig", json.dumps(access))
        os.environ["KUBECONFIG"] = str(self._access)

    def _start_api_server(self):
        # In memory, a busy disk cannot stall it.
        self.start("etcd", "--data-dir=/run/etcd")
        self.start(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={BRIDGE_ADDRESS}",
            "--secure-port=443",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self._key}",
            f"--token-auth-file={self._tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={SERVER}",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={self._key}",
            # This etcd is too old to stream lists.
            "--feature-gates=WatchList=false",
            # No controller is there to lift the taint of a new node.
            "--disable-admission-plugins=TaintNodesByCondition",
        )

    def _is_ready(self):
        try:
            return self.get("/api/v1/namespaces/default/services/kubernetes")
        except OSError:
            return False

    def _start_controllers(self):
        common = [f"--kubeconfig={self._access}", "--leader-elect=false", "--secure-port=0"]
        self.start("kube-scheduler", *common)
        self.start(
            "kube-controller-manager",
            *common,
            f"--controllers={','.join(CONTROLLERS)}",
            f"--root-ca-file={self.certificate}",
        )

    def _start_runtime(self, spark_home):
        addresses = {"type": "host-local", "ranges": [[POD_RANGE]]}
        plugin = {"type": "bridge", "bridge": BRIDGE, "ipam": addresses}
        pod_network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [plugin]}
        self.write("cni/pods.conflist", json.dumps(pod_network))
        settings = f"""
            version = 2
            root = "{self.folder}/containerd"
            disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{image.PAUSE_IMAGE}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            cni = {{ bin_dir = "{KUBERNETES}/lib/cni", conf_dir = "{self.folder}/cni" }}
        """
        self.start("containerd", "--config", self.write("containerd.toml", settings))
        tini = RUNTIME / "usr/bin/tini-static"
        archive = image.write_archive(self.folder / "images", spark_home, tini)
        self.wait_until("containerd listens", Path(RUNTIME_SOCKET).exists)
        run("ctr", "--namespace=k8s.io", "images", "import", archive)
        archive.unlink()

    def _start_kubelet(self):
        settings = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{RUNTIME_SOCKET}",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "clusterDNS": [BRIDGE_ADDRESS],
            "clusterDomain": "cluster.local",
            "podLogsDir": str(self.logs / "pods"),
            "volumePluginDir": str(self.folder / "volume-plugins"),
            "protectKernelDefaults": True,
            "makeIPTablesUtilChains": False,
            "oomScoreAdj": 0,
            "failSwapOn": False,
            # The machine's disk may be fuller than a node's should be.
            "evictionHard": {"nodefs.available": "100Mi"},
            "imageGCHighThresholdPercent": 100,
            "volumeStatsAggPeriod": "2s",
        }
        self.start(
            "kubelet",
            f"--config={self.write('kubelet.json', json.dumps(settings))}",
            f"--kubeconfig={self._access}",
            f"--root-dir={self.folder}/kubelet",
            f"--cert-dir={self.folder}/kubelet-certificates",
            f"--node-ip={BRIDGE_ADDRESS}",
        )

    def _has_node(self):
        nodes = self.get("/api/v1/nodes")["items"]
        conditions = [it for node in nodes for it in node["status"]["conditions"]]
        return any(it["type"] == "Ready" and it["status"] == "True" for it in conditions)

    def _find_service(self, namespace, name):
        slices = self.get(
            f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"
            f"?labelSelector=kubernetes.io/service-name={name}"
        )
        endpoints = [it for part in slices["items"] for it in part["endpoints"] or []]
        return endpoints[0]["addresses"][0] if endpoints else None

    def _keep_pod_logs(self):
        """The kubelet deletes a log with its pod, so each gets a second name."""
        while True:
            try:
                for log in self.logs.glob("pods/*/*/0.log"):
                    kept = self.logs / f"{log.parents[1].name.split('_')[1]}.log"
                    if not kept.exists():
                        kept.hardlink_to(log)
            except FileNotFoundError:
                continue
            time.sleep(0.5)
