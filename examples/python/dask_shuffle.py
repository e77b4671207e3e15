"""Adds up sales by customer, on Dask workers that have far less memory than there are sales.

A worker is killed during the maps, and another after them. No finished map runs again, since its
output is in the root and not in the worker.

Usage: python dask_shuffle.py ROOT
It needs dovetail-shuffle, pyarrow, numpy and distributed.
"""

from __future__ import annotations

import functools
import os
import signal
import sys

import dovetail
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Client, as_completed

WORKERS, WORKER_BYTES = 2, 400 << 20
MAPS, PARTITIONS = 16, 20
BATCHES, BATCH_ROWS = 40, 100_000
CUSTOMERS = 50_000


@functools.cache
def shuffle_client(root: str) -> dovetail.Client:
    """One for each process."""
    return dovetail.Client(root, memory="96m")


def sales(map_index: int, number: int) -> pa.RecordBatch:
    random = np.random.default_rng([map_index, number])
    first = (map_index * BATCHES + number) * BATCH_ROWS
    columns = {
        "sale": np.arange(first, first + BATCH_ROWS),
        "customer": random.integers(CUSTOMERS, size=BATCH_ROWS),
        "product": random.integers(1000, size=BATCH_ROWS),
        "cents": random.integers(10_000, size=BATCH_ROWS),
    }
    return pa.record_batch(columns)


def run_map(root: str, shuffle: dovetail.Shuffle, index: int) -> tuple[dovetail.Location, int]:
    """Also returns the sum of its sales, to check the result with."""
    cents = 0
    with shuffle_client(root).writer(shuffle, index) as writer:
        for number in range(BATCHES):
            batch = sales(index, number)
            cents += pc.sum(batch["cents"]).as_py()
            writer.write(batch, dovetail.by_hash("customer"))
        return writer.commit().location, cents


def run_reduce(root: str, plan: dovetail.Plan) -> dict[int, int]:
    totals = np.zeros(CUSTOMERS, np.int64)
    for batch in map(pa.record_batch, shuffle_client(root).reader(plan)):
        np.add.at(totals, batch["customer"].to_numpy(), batch["cents"].to_numpy())
    return {int(customer): int(totals[customer]) for customer in np.flatnonzero(totals)}


def kill_a_worker(dask: Client) -> None:
    """Dask starts another, and runs again the tasks that were under way."""
    dask.wait_for_workers(WORKERS)
    process = min(dask.run(os.getpid).values())
    os.kill(process, signal.SIGKILL)
    print(f"killed the worker {process}")


def main(root: str) -> None:
    tracker = dovetail.Tracker(shuffle_client(root), "sales-by-customer")
    shuffle = tracker.register_shuffle(0, MAPS, PARTITIONS)
    with Client(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=WORKER_BYTES,
        host="127.0.0.1",
        dashboard_address=None,
    ) as dask:
        try:
            maps = as_completed(dask.submit(run_map, root, shuffle, i) for i in range(MAPS))
            expected = 0
            for done, future in enumerate(maps, 1):
                location, cents = future.result()
                future.release()
                tracker.register(location)
                expected += cents
                if done in (MAPS // 2, MAPS):
                    kill_a_worker(dask)

            plans = [tracker.plan(shuffle, partition) for partition in range(PARTITIONS)]
            parts = dask.gather([dask.submit(run_reduce, root, plan) for plan in plans])
            shuffled = sum(size.decoded_bytes for size in tracker.sizes(shuffle))
        finally:
            tracker.delete_all()

    if sum(map(len, parts)) != CUSTOMERS or sum(sum(part.values()) for part in parts) != expected:
        sys.exit("the totals are wrong")
    memory = WORKERS * WORKER_BYTES
    print(f"the totals are right: {shuffled >> 20} MiB went through {memory >> 20} MiB of workers")


if __name__ == "__main__":
    main(sys.argv[1])
