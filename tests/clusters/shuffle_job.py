"""Steers ShuffleJob, the Spark application in java/testing/cluster-job, wherever its driver runs.

    job = ShuffleJob(BRIDGE_ADDRESS)
    ... start spark-submit --class MAIN_CLASS JAR *job.arguments ...
    job.accept()
    job.map(maps=8)
    ... a fault, between the stages ...
    outcome = job.reduce()
    job.stop()

For a fault within a stage, call `send("reduce")`, cause the fault, and call `receive()`.
"""

import json
import socket
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
JAR = TOP / "target/clusters/shuffle-job.jar"
MAIN_CLASS = "io.dovetail.clusters.ShuffleJob"
PREFIX = "SHUFFLE-JOB "


class JobFailed(AssertionError):
    pass


def outcomes(log):
    """What a driver printed in this text, which is all there is of a job that nothing steered."""
    return [json.loads(line.split(PREFIX)[1]) for line in log.splitlines() if PREFIX in line]


class ShuffleJob:
    def __init__(self, address, seconds=300):
        """Listens for the driver. A step that takes longer than `seconds` counts as a hang."""
        self._server = socket.create_server((address, 0))
        self._server.settimeout(seconds)
        self._driver = None
        self.arguments = [f"control={address}:{self._server.getsockname()[1]}"]

    def accept(self):
        """Waits until a driver, or its next attempt, has started Spark. Returns its ids."""
        if self._driver:
            self._driver.close()
        with self._server.accept()[0] as connection:
            connection.settimeout(self._server.gettimeout())
            self._driver = connection.makefile("rw")
        return self.receive()

    def send(self, command, **options):
        words = [command, *(f"{name}={value}" for name, value in options.items())]
        print(*words, file=self._driver, flush=True)

    def receive(self):
        line = self._driver.readline()
        if not line:
            raise JobFailed("The driver has gone")
        reply = json.loads(line)
        if "error" in reply:
            raise JobFailed(reply["error"])
        return reply

    def ask(self, command, **options):
        self.send(command, **options)
        return self.receive()

    def map(self, **options):
        """Drops the last shuffle, and runs the map stage of a new one."""
        return self.ask("map", **options)

    def reduce(self, **options):
        """Runs a reduce stage, and raises JobFailed unless every row is right."""
        return self.ask("reduce", **options)

    def stop(self):
        """Returns once Spark has stopped."""
        try:
            return self.ask("stop")
        finally:
            self.close()

    def close(self):
        self._server.close()
        if self._driver:
            self._driver.close()
