"""What goes in comes out, from and to each library."""

import decimal
import pickle
import subprocess
import sys

import dovetail
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from every_type import every_type

NAMES = pa.table(
    {"id": range(1000), "name": [f"name {n % 50}" if n % 9 else None for n in range(1000)]}
)


def rows_of(table):
    return sorted(table.to_pylist(), key=lambda row: row["id"])


def partitions_of(job, column, map_index=0):
    batches = job.reader(maps=[map_index])
    return {key: it.partition for it in batches for key in pa.table(it)[column].to_pylist()}


def test_every_type_comes_back_and_can_be_hashed(job):
    table = every_type()
    job.write(table, dovetail.by_hash(*table.column_names))
    back = pa.table(job.reader())
    back.validate(full=True)
    assert back.schema.equals(table.schema, check_metadata=True)
    # PyArrow 21 itself misreads a slice of a sparse union, but not a copy of one.
    columns = [it.combine_chunks() if pa.types.is_union(it.type) else it for it in table.columns]
    assert rows_of(back) == pa.table(columns, table.column_names).to_pylist()


@pytest.mark.parametrize(
    "make",
    [
        lambda: NAMES.to_batches()[0],
        lambda: NAMES.to_reader(64),
        lambda: pa.RecordBatchReader.from_batches(NAMES.schema, iter(NAMES.to_batches(64))),
        lambda: pl.from_arrow(NAMES),
        lambda: pl.from_arrow(NAMES).with_columns(pl.col("name").cast(pl.Categorical)),
        lambda: duckdb.from_arrow(NAMES),
    ],
)
def test_each_library_reads_what_each_wrote(job, make):
    job.write(make(), dovetail.by_hash("name"))
    reader = job.reader()
    assert rows_of(pa.table(reader)) == NAMES.to_pylist()
    assert pl.DataFrame(reader).sort("id").to_dicts() == NAMES.to_pylist()
    assert sum(pl.DataFrame(batch).height for batch in reader) == 1000
    joined = duckdb.sql("select count(*), count(a.name) from reader a join reader b using (id)")
    assert joined.fetchall() == [(1000, 888)]


@pytest.mark.parametrize(
    "convert",
    [list, np.array, pa.array, lambda it: pa.chunked_array([it[:3], it[3:]], pa.int8()), pl.Series],
)
def test_each_row_can_be_given_its_partition(job, convert):
    commit = job.write(NAMES.to_reader(64), convert([n % 7 for n in range(1000)]))
    assert partitions_of(job, "id") == {n: n % 7 for n in range(1000)}
    assert [size.rows for size in commit.sizes] == [143] * 6 + [142]
    assert job.tracker.sizes(job.shuffle) == commit.sizes


def test_equal_keys_meet_whatever_their_type_or_process(job, tmp_path):
    keys = dovetail.by_hash("name", "small")
    table = NAMES.append_column("small", pa.array([n % 5 - 2 for n in range(1000)]))
    job.write(table, keys)
    types = [("id", pa.int64()), ("name", pa.dictionary(pa.int8(), pa.string())), ("small", "int8")]
    task = pickle.dumps((tmp_path, job.shuffle, table.cast(pa.schema(types)), keys))
    other = """if True:
        import dovetail, pickle, sys
        root, shuffle, table, keys = pickle.load(sys.stdin.buffer)
        writer = dovetail.Client(root).writer(shuffle, 1)
        writer.write(table, keys)
        pickle.dump(writer.commit(), sys.stdout.buffer)"""
    commit = pickle.loads(subprocess.check_output([sys.executable, "-c", other], input=task))
    job.tracker.register(commit.location)
    assert partitions_of(job, "id", 1) == partitions_of(job, "id", 0)
    assert len(commit.sizes) == 7


def test_a_content_hash_ignores_order_and_batches(job):
    def hashed(table):
        with job.client.writer(job.shuffle, 0, content_hash=True) as writer:
            writer.write(table, dovetail.by_hash("id"))
            return writer.commit().content_hash

    assert hashed(NAMES) == hashed(NAMES[::-1].to_reader(10)) != hashed(NAMES[1:])


def test_a_map_with_no_rows_needs_only_its_schema(job):
    writer = job.client.writer(job.shuffle, 0)
    with pytest.raises(dovetail.InvalidArgumentError, match="schema"):
        writer.commit()
    job.tracker.register(job.client.writer(job.shuffle, 0, schema=NAMES.schema).commit().location)
    assert pa.table(job.reader()) == NAMES[:0]


def test_a_new_driver_carries_on_from_a_snapshot(job):
    location = job.write(NAMES, 3).location
    job.tracker.save("checkpoint")
    tracker = dovetail.Tracker.load(job.client, "checkpoint", "test")
    assert (tracker.verify(0), tracker.missing(0), tracker.shuffle(0)) == ([], [1], job.shuffle)
    plan = tracker.plan(0, 3, [0])
    for value in (job.shuffle, location, plan):
        assert pickle.loads(pickle.dumps(value)) == value == type(value)(bytes(value))
    assert pa.table(job.client.reader(job.client.split(plan, 1))) == NAMES
    tracker.delete_all()
    assert job.files() == []


def test_polars_columns_of_only_nulls_come_back(job):
    frame = pl.DataFrame({"nulls": [None, None], "lists": [[], []], "n": [1, 2]})
    job.write(frame, dovetail.by_hash(["nulls", "lists"]))
    assert pl.DataFrame(job.reader()).equals(frame)


def test_pandas_frames_of_different_lengths_make_one_shuffle(job):
    for map_index, rows in enumerate([3, 5]):
        job.write(pd.DataFrame({"n": pd.array(range(rows), "Int64")}), 0, map_index)
    back = pa.table(job.reader(maps=None)).to_pandas()
    assert (len(back), back["n"].dtype) == (8, "Int64")


def test_wide_decimals_hash_alike_in_either_width(job):
    values = [decimal.Decimal(sign * 10**power) for sign in (1, -1) for power in range(38)]
    for map_index, kind in enumerate([pa.decimal128(38), pa.decimal256(38)]):
        job.write(pa.table({"key": pa.array(values, kind)}), dovetail.by_hash("key"), map_index)
    assert partitions_of(job, "key", 0) == partitions_of(job, "key", 1)


@pytest.mark.parametrize(
    "script",
    [
        # DuckDB releases the GIL, and then reads on the thread that is inside the write.
        "for _ in range(5): client.writer(shuffle, 1).write(duckdb.sql('from reader'), 0)",
        # PyArrow's own threads are still reading ahead when Python exits.
        "ds.Scanner.from_batches(pa.RecordBatchReader.from_stream(reader)).head(1)",
    ],
)
def test_other_libraries_may_read_from_any_thread_at_any_time(job, script):
    job.write(pa.table({"n": np.arange(1_000_000)}), dovetail.by_hash("n"))
    start = """import dovetail, duckdb, pickle, sys, pyarrow as pa, pyarrow.dataset as ds
root, shuffle, plan = pickle.load(sys.stdin.buffer)
client = dovetail.Client(root)
reader = client.reader(plan)
"""
    task = pickle.dumps((job.root, job.shuffle, job.tracker.plan(job.shuffle, range(7), [0])))
    subprocess.run([sys.executable, "-c", start + script], input=task, check=True, timeout=120)
