"""Hosts on a bridge, for a test that runs under `isolate`. The test itself is at BRIDGE_ADDRESS."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

BRIDGE = "bridge0"
BRIDGE_ADDRESS = "10.77.0.1"
# On each host, this path is a folder that no other host sees.
DISK = Path(tempfile.gettempdir(), "disk")


def run(*command, **options):
    """Runs a command, and returns its output."""
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def wait_until(what, condition, seconds=180):
    """Returns the condition's first true value. The limit is there only to end a hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s until {what}")
        time.sleep(0.2)
    return value


class Network:
    """The bridge, and the names of its hosts. Make one in a process."""

    def __init__(self, logs):
        if "DOVETAIL_ISOLATED" not in os.environ:
            raise RuntimeError("Run this under tests/clusters/isolate")
        self.logs = Path(logs).resolve()
        self.logs.mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix="network-"))
        self.hosts = []
        DISK.mkdir()
        run("ip", "link", "add", BRIDGE, "address", "02:00:00:00:00:01", "type", "bridge")
        run("ip", "address", "add", f"{BRIDGE_ADDRESS}/16", "dev", BRIDGE)
        run("ip", "link", "set", BRIDGE, "up")
        run("hostname", "bridge")
        self.cover("/etc/hosts", f"127.0.0.1 localhost\n{BRIDGE_ADDRESS} bridge\n")
        # Nothing listens there, so an unknown name fails at once.
        self.cover("/etc/resolv.conf", "nameserver 127.0.0.1\n")

    def cover(self, path, text):
        """Gives a file other contents, for the test and for the hosts that are added later."""
        copy = self.folder / Path(path).name
        copy.write_text(text)
        run("mount", "--bind", copy, path)

    def add_host(self, name):
        number = len(self.hosts) + 2
        host = Host(self, name, f"10.77.{number // 250}.{number % 250 + 1}", f"port{number}")
        self.hosts.append(host)
        with open(self.folder / "hosts", "a") as names:
            names.write(f"{host.address} {name}\n")
        return host

    def end(self):
        for host in self.hosts:
            host.end()


class Host:
    """Network, mount, PID and UTS namespaces. `disk` is where the test sees the host's DISK."""

    def __init__(self, network, name, address, port):
        self.name, self.address, self.port = name, address, port
        self.logs = network.logs
        self.disk = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=network.folder))
        self.disk.chmod(0o1777)
        self._started = []
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--mount", "--pid", "--uts", "--kill-child", "--mount-proc"]
            + ["bash", "-c", "echo; sleep infinity; exit"],
            stdout=subprocess.PIPE,
        )
        with self._holder.stdout as started:
            started.readline()
        self.pid = int(run("pgrep", "--parent", self._holder.pid))
        run("ip", "link", "add", port, "type", "veth", "peer", "name", "eth0", "netns", self.pid)
        run("ip", "link", "set", port, "master", BRIDGE, "up")
        self.run("ip", "address", "add", f"{address}/16", "dev", "eth0")
        self.run("ip", "link", "set", "eth0", "up")
        self.run("ip", "link", "set", "lo", "up")
        self.run("hostname", name)
        self.run("mount", "--bind", self.disk, DISK)
        self.run("mount", "-t", "tmpfs", "tmpfs", "/dev/shm")

    def _enter(self, command):
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--pid", "--uts", "--wd"]
        return enter + [str(word) for word in command]

    def run(self, *command, **options):
        """Runs a command on this host, and returns its output."""
        return run(*self._enter(command), **options)

    def log(self, name):
        return self.logs / f"{self.name}-{name}.log"

    def start(self, log, *command, env=None):
        """Starts a command on this host, with `env` added, and its output in `self.log(log)`."""
        with open(self.log(log), "a") as output:
            process = subprocess.Popen(
                self._enter(command),
                env=os.environ | {name: str(value) for name, value in (env or {}).items()},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._started.append(process)
        return process

    def pids(self, pattern):
        """This host's processes whose command lines match, by the ids that the test sees."""
        found = subprocess.run(
            ["pgrep", "--ns", str(self.pid), "--nslist", "pid", "--full", pattern],
            check=False,
            stdout=subprocess.PIPE,
        )
        return [int(pid) for pid in found.stdout.split()]

    def end(self):
        """Kills every process of this host, and deletes its disk."""
        self._holder.kill()
        for process in [*self._started, self._holder]:
            process.wait()
        wait_until(f"{self.name} has ended", lambda: not Path(f"/proc/{self.pid}").exists())
        run("rm", "-rf", "--one-file-system", self.disk)
