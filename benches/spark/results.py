"""Reads the file that the Spark benchmark appends to: one line of JSON for each measurement."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

NAMES = {
    "stock": "Stock Spark",
    "plain": "Spark without the accelerator",
    "cloud": "Dovetail",
    "no-cache": "Dovetail, no cache",
    "local": "Dovetail, local root",
    "minio": "Dovetail, MinIO",
    "other": "Other",
}
QUERY_SETS = {"tpch": "TPC-H", "tpcds": "TPC-DS"}
TINY = {"tiny": "Small query", "micro-batch": "Micro-batch"}
SCALING = {
    "scale-base": "Base",
    "scale-rows": "10 times the rows",
    "scale-partitions": "10 times the partitions",
}


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    server_peak_bytes: int
    stored_bytes: int
    counters: dict[str, int]
    extra: bool

    @property
    def requests(self) -> int:
        return self.counters.get("requests", 0)


Runs = list[Run]


@dataclass
class Job:
    """What one start of the benchmark measured of one job. Only a TPC set has several queries."""

    name: str
    version: str
    accelerator: str
    size: float
    started: str
    queries: dict[str, dict[str, Runs]] = field(default_factory=dict)

    @property
    def contenders(self) -> list[str]:
        return [name for name in NAMES if name in next(iter(self.queries.values()))]

    @property
    def title(self) -> str:
        title = (QUERY_SETS | SCALING | TINY).get(self.name, self.name)
        return title if self.size == 1 or self.name in TINY else f"{title} at size {self.size:g}"

    def name_of(self, contender: str) -> str:
        is_own = self.accelerator and contender == "stock"
        return f"{self.accelerator}'s own" if is_own else NAMES[contender]

    def planned(self, contender: str) -> list[Runs]:
        """Each query's runs, without the extra ones, which favour whoever was unlucky at first."""
        return [[run for run in runs[contender] if not run.extra] for runs in self.queries.values()]

    def total(self, contender: str, value: Callable[[Run], float]) -> float:
        return sum(median(map(value, runs)) for runs in self.planned(contender))

    def most(self, contender: str, value: Callable[[Run], float]) -> float:
        return max(value(run) for runs in self.planned(contender) for run in runs)

    def seconds(self, contender: str) -> float:
        return self.total(contender, lambda run: run.seconds)

    def round_seconds(self, contender: str) -> list[float]:
        """The time of each round that every query has had."""
        rounds = zip(*self.planned(contender), strict=False)
        return [sum(run.seconds for run in runs) for runs in rounds]

    def speed_up(self, contender: str) -> float:
        return self.seconds("stock") / self.seconds(contender)


def load(path: Path, last_run: bool) -> list[Job]:
    """Keeps each job's last measurements, so that no ratio mixes two starts of the benchmark."""
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    jobs: dict[tuple[str, str], Job] = {}
    for line in lines:
        if last_run and line["started"] != lines[-1]["started"]:
            continue
        accelerator = line.get("accelerator", "")
        version = line["version"] + (f" with {accelerator}" if accelerator else "")
        key = (version, line["job"])
        if key not in jobs or jobs[key].started != line["started"]:
            jobs[key] = Job(line["job"], version, accelerator, line["size"], line["started"])
        runs = jobs[key].queries.setdefault(line["query"] or "", {})
        runs.setdefault(line["contender"], []).append(
            Run(
                seconds=line["seconds"],
                cpu_seconds=line["spark"]["cpuSeconds"] + line["server"]["cpuSeconds"],
                peak_bytes=line["spark"]["peakBytes"],
                server_peak_bytes=line["server"]["peakBytes"],
                stored_bytes=line["storedBytes"],
                counters=line["counters"],
                extra=line["extra"],
            )
        )
    return list(jobs.values())


def by_version(jobs: list[Job]) -> dict[str, list[Job]]:
    """The newest Spark comes first."""
    versions = {job.version for job in jobs}
    ordered = sorted(versions, key=lambda text: [part.zfill(4) for part in text.split(".")])
    return {version: [job for job in jobs if job.version == version] for version in ordered[::-1]}
