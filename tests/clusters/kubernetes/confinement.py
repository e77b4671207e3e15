"""Keeps a kubelet from changing the machine. All of this holds only in the test's namespaces."""

import os
from pathlib import Path

from network import run

# A kubelet insists on these, which no namespace separates. It is shown files that say so.
KERNEL_SETTINGS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def confine(network):
    show_only_own_cgroups()
    for part in ["fs", "kernel", "vm"]:
        run("mount", "--bind", "--read-only", f"/proc/sys/{part}", f"/proc/sys/{part}")
    for name, value in KERNEL_SETTINGS.items():
        network.cover(f"/proc/sys/{name}", f"{value}\n")
    # Some paths of the kubelet and the network plugins cannot be changed.
    for folder in ["/var/lib", "/var/log"]:
        upper, work = Path(f"/run/changes{folder}"), Path(f"/run/work{folder}")
        upper.mkdir(parents=True)
        work.mkdir(parents=True)
        layers = f"lowerdir={folder},upperdir={upper},workdir={work}"
        run("mount", "-t", "overlay", "-o", layers, "overlay", folder)


def show_only_own_cgroups():
    """Mounted again in a cgroup namespace, each hierarchy starts at that namespace's root."""
    if "DOVETAIL_CGROUPS" not in os.environ:
        raise RuntimeError("Run this under tests/clusters/kubernetes/with-cgroups")
    hierarchies = [line.split(":")[1] for line in Path("/proc/self/cgroup").read_text().split()]
    run("umount", "--recursive", "/sys/fs/cgroup")
    run("mount", "-t", "tmpfs", "tmpfs", "/sys/fs/cgroup")
    for controller in os.environ["DOVETAIL_CGROUPS"].split():
        [hierarchy] = [it for it in hierarchies if controller in it.split(",")]
        run(
            "mount", "--mkdir", "-t", "cgroup", "-o", hierarchy, "-", f"/sys/fs/cgroup/{controller}"
        )
