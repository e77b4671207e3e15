"""A table with a column of every Arrow type that PyArrow can build."""

import datetime
import decimal
import uuid
from collections.abc import Callable
from typing import Any

import pyarrow as pa

ROWS = 300


def every_type() -> pa.Table:
    """Three sliced batches, each with dictionaries of its own, and a column `id`."""
    return pa.Table.from_batches(_batch(number * ROWS).slice(7, 250) for number in range(3))


def _batch(first: int) -> pa.RecordBatch:
    ids = range(first, first + ROWS)

    def column(arrow_type: Any, value: Callable[[int], object]) -> Any:
        return pa.array([None if i % 11 == 3 else value(i) for i in ids], arrow_type)

    def text(i: int) -> str:
        return f"{i // 40}é" * (i % 7)

    def texts(i: int) -> list[str]:
        return [text(i + n) for n in range(i % 4)]

    def amount(i: int) -> decimal.Decimal:
        return decimal.Decimal(i) / 100

    signed = [pa.int8(), pa.int16(), pa.int32(), pa.int64()]
    unsigned = [pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
    times = [pa.date32(), pa.time32("s"), pa.time64("us"), pa.duration("ms"), pa.timestamp("s")]
    decimals = [pa.decimal32(9, 2), pa.decimal64(18, 2), pa.decimal128(38, 2), pa.decimal256(76, 2)]
    strings = [pa.string(), pa.large_string(), pa.string_view()]
    binaries = [pa.binary(), pa.large_binary(), pa.binary_view()]
    lists: list[Any] = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]
    category = pa.dictionary(pa.int8(), pa.string())
    numbers, words = column(pa.int32(), int), column(pa.string(), text)
    members = pa.array([i % 2 for i in ids], pa.int8())
    places = pa.array(range(ROWS), pa.int32())
    ranks = pa.array(["low", "medium", "high", "unused"])

    columns = [
        pa.nulls(ROWS),
        column(pa.bool_(), lambda i: i % 3 == 0),
        *(column(t, lambda i: i % 100) for t in [*signed, *unsigned, *times]),
        *(column(t, lambda i: i / 4) for t in [pa.float16(), pa.float32(), pa.float64()]),
        *(column(t, amount) for t in decimals),
        column(pa.date64(), lambda i: datetime.date.fromordinal(730_000 + i)),
        column(pa.timestamp("us", "UTC"), int),
        column(pa.month_day_nano_interval(), lambda i: (i, -i, 7 * i)),
        *(column(t, text) for t in [*strings, *binaries, category]),
        column(pa.binary(3), lambda i: b"%03d" % i),
        *(column(make(t), texts) for make in lists for t in [pa.string_view(), category]),
        column(pa.list_(pa.int16(), 2), lambda i: [i, None]),
        column(pa.struct([("n", pa.int64()), ("c", category)]), lambda i: (i, text(i))),
        column(pa.map_(pa.int32(), pa.string(), True), lambda i: list(enumerate(texts(i)))),
        pa.UnionArray.from_sparse(members, [numbers, words]),
        pa.UnionArray.from_dense(members, places, [numbers, words]),
        column(pa.run_end_encoded(pa.int16(), pa.string()), lambda i: text(i // 5)),
        pa.DictionaryArray.from_arrays(column(pa.int8(), lambda i: i % 3), ranks, ordered=True),
        column(pa.uuid(), lambda i: uuid.UUID(int=i).bytes),
    ]
    names = [str(array.type) for array in columns]
    return pa.record_batch(
        [pa.array(ids), *columns], ["id", *names], metadata={"made by": "PyArrow"}
    )
