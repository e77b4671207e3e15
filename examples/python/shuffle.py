"""Shuffles tables from PyArrow through Dovetail's C API, and checks what comes back.

Usage: shuffle.py dovetail.h libdovetail.so lineitem.parquet
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from dovetail import Handle, Library
from every_type import every_type

MAPS = 4


def shuffle(
    dovetail: Library, client: Handle, table: pa.Table, key: str, partitions: int
) -> Iterator[pa.Table]:
    """Yields each partition's rows: those whose key leaves that remainder."""
    forever = dovetail.c.DOVETAIL_FOREVER
    with dovetail.handle("tracker_new", client, b"pyarrow-example") as tracker:
        descriptor = dovetail.item("tracker_register_shuffle", tracker, 0, MAPS, partitions)

        # Each map could run in its own process: it needs only the descriptor's bytes.
        rows = -(-table.num_rows // MAPS)
        for map_index in range(MAPS):
            with dovetail.writer(client, descriptor, map_index, table.schema) as writer:
                for batch in table.slice(map_index * rows, rows).to_batches(8192):
                    dovetail.write(writer, batch, remainders(batch, key, partitions))
                location = dovetail.item("writer_commit", writer, forever)
            dovetail.call("tracker_replace", tracker, dovetail.lend(location), dovetail.lend(b""))

        # So could each reader, with its plan's bytes.
        for partition in range(partitions):
            plan = dovetail.item("tracker_plan", tracker, 0, 0, MAPS, partition, partition + 1)
            with dovetail.reader(client, plan) as (_, batches):
                yield batches.read_all()

        with dovetail.handle("tracker_delete_all", tracker) as operation:
            dovetail.call("wait", operation, forever, dovetail.ffi.NULL)


def remainders(rows: pa.RecordBatch | pa.Table, key: str, partitions: int) -> list[int]:
    return [(value or 0) % partitions for value in rows.column(key).to_pylist()]


def checked(parts: Iterator[pa.Table], schema: pa.Schema, key: str, partitions: int) -> pa.Table:
    """Joins the partitions, each of which must be valid, and hold only its own rows."""
    tables = list(parts)
    for partition, table in enumerate(tables):
        table.validate(full=True)
        require(table.schema.equals(schema, check_metadata=True), "the schema changed")
        require(set(remainders(table, key, partitions)) <= {partition}, "a row went astray")
    return pa.concat_tables(tables)


def require(condition: bool, failure: str) -> None:
    if not condition:
        sys.exit(failure)


def main(header: Path, library: Path, lineitem: Path) -> None:
    dovetail = Library(header, library)
    with tempfile.TemporaryDirectory() as root, dovetail.client({"root": root}) as client:
        table = pq.read_table(lineitem)
        parts = shuffle(dovetail, client, table, "l_orderkey", 200)
        back = checked(parts, table.schema, "l_orderkey", 200)
        # PyArrow cannot sort views, so both sides are compared as plain strings.
        plain = pa.schema(
            field.with_type(pa.string()) if field.type == pa.string_view() else field
            for field in table.schema
        )
        back = back.cast(plain).sort_by(
            [("l_orderkey", "ascending"), ("l_linenumber", "ascending")]
        )
        require(back.equals(table.cast(plain)), "lineitem changed")
        print(f"lineitem: {back.num_rows:,} rows came back equal through 200 partitions")

        table = every_type()
        back = checked(shuffle(dovetail, client, table, "id", 7), table.schema, "id", 7)
        require(
            sorted(back.to_pylist(), key=lambda row: row["id"]) == table.to_pylist(), "rows changed"
        )
        print(f"every type: {back.num_columns} columns came back equal through 7 partitions")

        require(not any(path.is_file() for path in Path(root).rglob("*")), "objects are left")


if __name__ == "__main__":
    require(len(sys.argv) == 4, __doc__)
    main(*map(Path, sys.argv[1:]))
