"""What goes wrong between hosts. A fault lasts as long as its `with` block."""

import itertools
import json
import os
import signal
import subprocess
from contextlib import contextmanager

from network import BRIDGE, run, wait_until

NUMBERS = itertools.count()


class Cut:
    """Drops each packet between a host and some others, with no word to either end."""

    def __init__(self, host, others):
        self._table = f"cut{next(NUMBERS)}"
        far = "{" + ", ".join(other.address for other in others) + "}"
        self._rules = f"""
            table bridge {self._table} {{
                counter dropped {{}}
                chain forward {{
                    type filter hook forward priority 0
                    ip saddr {host.address} ip daddr {far} counter name dropped drop
                    ip daddr {host.address} ip saddr {far} counter name dropped drop
                }}
            }}"""

    def __enter__(self):
        run("nft", "--file", "-", input=self._rules)
        return self

    def __exit__(self, *failure):
        run("nft", "delete", "table", "bridge", self._table)

    def dropped_bytes(self):
        listing = run("nft", "--json", "list", "counter", "bridge", self._table, "dropped")
        return json.loads(listing)["nftables"][-1]["counter"]["bytes"]

    def await_drops(self, size=1):
        wait_until("the cut has dropped packets", lambda: self.dropped_bytes() >= size)


@contextmanager
def bad_link(host, delay_millis=20, loss_percent=2):
    """Leads a host's link through a wire that delays and loses packets in each direction.

    Gives a function that says how many bytes have crossed it. Unlike netem, this needs nothing
    that a kernel may have been built without.
    """
    near, far, side = (f"{host.port}{part}" for part in ("near", "far", "side"))
    run("ip", "link", "add", side, "up", "type", "bridge")
    for tap, bridge in ((near, side), (far, BRIDGE)):
        run("ip", "tuntap", "add", tap, "mode", "tap")
        run("ip", "link", "set", tap, "master", bridge, "up")
    wirefilter = f"wirefilter -d {delay_millis} -l {loss_percent}"
    wire = subprocess.Popen(
        f"dpipe vde_plug tap://{near} = {wirefilter} = vde_plug tap://{far}".split(),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )

    def state(tap):
        return json.loads(run("ip", "-json", "-statistics", "link", "show", tap))[0]

    try:
        wait_until(
            "the wire is up", lambda: all("LOWER_UP" in state(t)["flags"] for t in (near, far))
        )
        run("ip", "link", "set", host.port, "master", side)
        yield lambda: sum(state(tap)["stats64"]["rx"]["bytes"] for tap in (near, far))
    finally:
        run("ip", "link", "set", host.port, "master", BRIDGE)
        os.killpg(wire.pid, signal.SIGKILL)
        wire.wait()
        for link in (near, far, side):
            run("ip", "link", "delete", link)


def power_off(host):
    """Ends a host and wipes its disk. Its link goes first, so no connection is seen to close."""
    run("ip", "link", "delete", host.port)
    host.end()


def with_clock(skew_seconds):
    """What goes before a command, to put its wall clock and that of its children ahead."""
    if not skew_seconds:
        return []
    # With that fix, a JVM's timed waits return at once.
    exact_waits = ["env", "FAKETIME_FORCE_MONOTONIC_FIX=0"]
    return [*exact_waits, "faketime", "-m", "--exclude-monotonic", "-f", f"{skew_seconds:+}"]
