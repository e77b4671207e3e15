"""The Spark benchmark's results as Markdown, with each ratio beside its target."""

from collections.abc import Callable, Iterator
from statistics import median

from results import NAMES, QUERY_SETS, SCALING, TINY, Job, Run

MIB = 1 << 20
SLOWER = 1.1
GROWTH = 10

# By a job's name or its first word: the least speed-up, and the largest size, against stock Spark.
SPEED_TARGETS: dict[str, dict[str, float]] = {
    "cloud": {"wide": 1.5, "narrow": 2.5, "incompressible": 1, "tpch": 1.1, "tpcds": 1},
    "no-cache": {"wide": 1, "narrow": 1, "wide-2000": 0.75, "narrow-2000": 0.75},
    "local": {"wide": 1.7, "narrow": 3, "incompressible": 1, "tpch": 1, "tpcds": 1},
    "minio": {"wide": 1, "narrow": 1, "tpch": 1, "tpcds": 1},
}
# Against Comet's or Gluten's own shuffle.
NATIVE_TARGETS: dict[str, dict[str, float]] = {"cloud": {"wide": 1, "tpch": 1}}
SIZE_TARGETS = {"local": {"wide": 0.5, "incompressible": 1.01}}


def markdown(jobs: list[Job]) -> Iterator[str]:
    """Yields the tables and paragraphs for one version of Spark."""
    if compared := [job for job in jobs if job.name not in TINY | SCALING]:
        yield comparison(compared)
    for job in jobs:
        if job.name in QUERY_SETS and {"stock", "cloud"} <= set(job.contenders):
            yield slower_queries(job)
        elif job.name in TINY:
            yield latency(job)
    scaled = {job.name: job for job in jobs if job.name in SCALING}
    if scaled:
        yield scaling(scaled)


def table(rows: list[dict[str, str]]) -> str:
    """Leaves out the columns that are empty."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [columns, *([row[name] for name in columns] for row in rows)]
    head, *body = ("| " + " | ".join(cells) + " |" for cells in lines)
    return "\n".join([head, "|---" * len(columns) + "|", *body])


def at_least(value: float, target: float | None) -> str:
    return judged(f"{value:.2f}", target, target is None or value >= target)


def at_most(value: float, target: float | None) -> str:
    return judged(f"{value:.2f}", target, target is None or value <= target)


def judged(text: str, target: float | None, met: bool) -> str:
    if target is None:
        return text
    return f"{text} ({target:g})" if met else f"**{text}** (misses {target:g})"


def spread(times: list[float], digits: int = 1) -> str:
    return f"{min(times):.{digits}f} to {max(times):.{digits}f}" if len(times) > 1 else ""


def counter(name: str) -> Callable[[Run], float]:
    return lambda run: run.counters.get(name, 0)


def comparison(jobs: list[Job]) -> str:
    return table([comparison_row(job, contender) for job in jobs for contender in job.contenders])


def comparison_row(job: Job, contender: str) -> dict[str, str]:
    kind = job.name.split("-")[0]
    stored = job.total(contender, lambda run: run.stored_bytes)
    speed_up = size = ""
    if contender != "stock" and "stock" in job.contenders:
        targets = (NATIVE_TARGETS if job.accelerator else SPEED_TARGETS).get(contender, {})
        speed_up = at_least(job.speed_up(contender), targets.get(job.name, targets.get(kind)))
        if stock_stored := job.total("stock", lambda run: run.stored_bytes):
            size = at_most(stored / stock_stored, SIZE_TARGETS.get(contender, {}).get(kind))
    memory = f"{job.most(contender, lambda run: run.peak_bytes) / MIB:,.0f}"
    server_memory = job.most(contender, lambda run: run.server_peak_bytes)
    requests = job.total(contender, lambda run: run.requests)
    down = job.total(contender, counter("bytes-out"))
    title = f"{job.title} ({len(job.queries)})" if job.name in QUERY_SETS else job.title
    return {
        "Job": title if contender == job.contenders[0] else "",
        "Shuffle": job.name_of(contender),
        "Seconds": f"{job.seconds(contender):.1f}",
        "Spread": spread(job.round_seconds(contender)),
        "Speed-up (target)": speed_up,
        "CPU, s": f"{job.total(contender, lambda run: run.cpu_seconds):.1f}",
        "Peak MiB": f"{memory} + {server_memory / MIB:,.0f}" if server_memory else memory,
        "Stored, MB": f"{stored / 1e6:,.0f}",
        "Size (target)": size,
        "Requests": f"{requests:,.0f}" if requests else "",
        "Down, MB": f"{down / 1e6:,.0f}" if requests else "",
        "Writing, s": f"{job.total(contender, counter('write.millis')) / 1000:.1f}",
        "Fetch wait, s": f"{job.total(contender, counter('fetch.millis')) / 1000:.1f}",
    }


def slower_queries(job: Job) -> str:
    """Here the extra rounds count."""
    slower = []
    for query, runs in job.queries.items():
        stock, own = (median(run.seconds for run in runs[name]) for name in ("stock", "cloud"))
        if own > SLOWER * stock:
            slower.append(f"{query} ({own:.2f} s against {stock:.2f} s)")
    repeated = sum(any(run.extra for run in runs["cloud"]) for runs in job.queries.values())
    return (
        f"{job.title} queries that are more than 10% slower: "
        f"{', '.join(slower) or 'none'}. {repeated} of {len(job.queries)} had extra rounds."
    )


def latency(job: Job) -> str:
    def row(contender: str) -> dict[str, str]:
        requests = job.total(contender, lambda run: run.requests)
        is_compared = contender != "stock" and "stock" in job.contenders
        return {
            job.title: NAMES[contender],
            "Milliseconds": f"{1000 * job.seconds(contender):.0f}",
            "Spread": spread([1000 * time for time in job.round_seconds(contender)], digits=0),
            "Speed-up (target)": at_least(job.speed_up(contender), 1) if is_compared else "",
            "Requests": f"{requests:.0f}" if contender in ("cloud", "no-cache") else "",
        }

    return table([row(contender) for contender in job.contenders])


def scaling(jobs: dict[str, Job]) -> str:
    base = jobs.get("scale-base")

    def row(job: Job, contender: str) -> dict[str, str]:
        growth = native = ""
        if (
            base
            and base is not job
            and base.started == job.started
            and contender in base.contenders
        ):
            growth = at_most(job.seconds(contender) / base.seconds(contender), GROWTH)
        if budget := job.most(contender, lambda run: run.counters.get("memory.budget", 0)):
            peak = job.most(contender, lambda run: run.counters["memory.peak"])
            native = judged(f"{peak / MIB:.0f}", budget / MIB, peak <= budget)
        return {
            "Scaling": job.title,
            "Shuffle": NAMES[contender],
            "Seconds": f"{job.seconds(contender):.1f}",
            "Spread": spread(job.round_seconds(contender)),
            "Times the base (target)": growth,
            "Native peak so far, MiB (budget)": native,
            "Peak MiB": f"{job.most(contender, lambda run: run.peak_bytes) / MIB:,.0f}",
        }

    return table([row(job, contender) for job in jobs.values() for contender in job.contenders])
