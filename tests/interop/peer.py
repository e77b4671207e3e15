"""The Python side of the test that each language reads what the others write. See `run`."""

import sys

import dovetail
import pyarrow as pa

PARTITIONS, ROWS = 5, 500


def rows(ids):
    return pa.table({"id": ids, "name": [f"né {n}" if n % 7 else None for n in ids]})


client = dovetail.Client(sys.argv[2])
if sys.argv[1] == "write-arrow":
    tracker = dovetail.Tracker(client, "test")
    shuffle = tracker.register_shuffle(0, 1, PARTITIONS)
    with client.writer(shuffle, 0) as writer:
        writer.write(rows(range(ROWS)), [n % PARTITIONS for n in range(ROWS)])
        tracker.register(writer.commit().location)
    sys.stdout.buffer.write(bytes(tracker.plan(shuffle, range(PARTITIONS))))
else:
    reader = client.reader(dovetail.Plan(sys.stdin.buffer.read()))
    found = [(batch.partition, pa.table(batch)) for batch in reader]
    assert found == [(n, rows(range(n, ROWS, PARTITIONS))) for n in range(PARTITIONS)]
