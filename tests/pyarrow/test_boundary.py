"""What the header promises about Arrow: ownership, errors, timeouts and cancelling.

Run from the top folder, after building the library and the S3 test server.
"""

import errno
import itertools
import subprocess
import tempfile
import unittest
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from c_api import DovetailError, Handle, Library
from pyarrow.cffi import ffi as arrow_ffi

DOVETAIL = Library(Path("include/dovetail.h"), Path("target/native/libdovetail.so"))
C, FFI = DOVETAIL.c, DOVETAIL.ffi
BATCH = pa.record_batch({"n": [1, 2, 3]})


def is_released(array: Any) -> bool:
    return not arrow_ffi.cast("struct ArrowArray *", int(FFI.cast("uintptr_t", array))).release


class Job(unittest.TestCase):
    """A shuffle of two maps and four partitions."""

    def start(self, settings: dict[str, str]) -> None:
        self.client = self.enterContext(DOVETAIL.client({**settings, "lease.timeout": "off"}))
        self.tracker = self.enterContext(DOVETAIL.handle("tracker_new", self.client, b"test"))
        self.shuffle = DOVETAIL.item("tracker_register_shuffle", self.tracker, 0, 2, 4)

    def writer(self, schema: pa.Schema = BATCH.schema) -> Handle:
        return self.enterContext(DOVETAIL.writer(self.client, self.shuffle, 1, schema))

    def commit(self, writer: Handle) -> bytes:
        """Returns a plan for the output."""
        location = DOVETAIL.item("writer_commit", writer, C.DOVETAIL_FOREVER)
        DOVETAIL.call("tracker_replace", self.tracker, DOVETAIL.lend(location), DOVETAIL.lend(b""))
        return DOVETAIL.item("tracker_plan", self.tracker, 0, 1, 2, 0, 4)

    def read(self, plan: bytes) -> pa.Table:
        with DOVETAIL.reader(self.client, plan) as (_, batches):
            return batches.read_all()

    def assert_invalid(self, cause: str, name: str, *arguments: object) -> None:
        with self.assertRaisesRegex(DovetailError, cause) as raised:
            DOVETAIL.call(name, *arguments)
        self.assertEqual(raised.exception.kind, C.DOVETAIL_INVALID_ARGUMENT)


class OnFolder(Job):
    def setUp(self) -> None:
        self.root = self.enterContext(tempfile.TemporaryDirectory())
        self.start({"root": self.root, "memory": "4m"})

    def test_a_batch_is_released_before_the_write_returns(self) -> None:
        writer, before = self.writer(), pa.total_allocated_bytes()
        DOVETAIL.write(writer, pa.record_batch({"n": range(1000)}), 0)
        self.assertEqual(pa.total_allocated_bytes(), before)
        self.assertEqual(self.read(self.commit(writer)).column(0).to_pylist(), list(range(1000)))

    def test_a_refused_batch_is_released_and_the_writer_goes_on(self) -> None:
        writer = self.writer()
        texts, wide = pa.record_batch({"n": ["a"]}), pa.record_batch({"n": [1], "m": [2]})
        for cause, handle, described, batch, partition in [
            ("no partition 4", writer, BATCH, BATCH, 4),
            ("Utf8", writer, texts, texts, 0),
            ("2 columns", writer, BATCH, wide, 0),
            ("not a batch of", writer, BATCH, texts, 0),
            ("not a writer", self.client, BATCH, BATCH, 0),
        ]:
            with DOVETAIL.exported(described.schema) as schema, DOVETAIL.exported(batch) as array:
                self.assert_invalid(
                    cause, "arrow_writer_write", handle, schema, array, partition, 0
                )
                self.assertTrue(is_released(array))
        with DOVETAIL.exported(BATCH.schema) as schema, DOVETAIL.exported(BATCH) as array:
            self.assert_invalid(
                "`array` is NULL", "arrow_writer_write", writer, schema, FFI.NULL, 0, 0
            )
            self.assert_invalid(
                "`schema` is NULL", "arrow_writer_write", writer, FFI.NULL, array, 0, 0
            )
            self.assert_invalid(
                "already released", "arrow_writer_write", writer, schema, array, 0, 0
            )
        DOVETAIL.write(writer, BATCH, 3)
        self.assertEqual(self.read(self.commit(writer)).to_batches(), [BATCH])

    def test_invalid_values_are_refused_before_they_are_stored(self) -> None:
        batch = pa.record_batch({"text": pa.array([b"\xff"]).view(pa.string())})
        writer = self.writer(batch.schema)
        with self.assertRaisesRegex(DovetailError, "UTF8"):
            DOVETAIL.write(writer, batch, 0)
        self.assertEqual(self.read(self.commit(writer)).num_rows, 0)

    def test_only_a_validating_reader_refuses_stored_invalid_values(self) -> None:
        validating = self.client
        self.start({"root": self.root, "arrow.validate": "false"})
        batch = pa.record_batch({"text": pa.array([b"\xff"]).view(pa.string())})
        writer = self.writer(batch.schema)
        DOVETAIL.write(writer, batch, 0)
        plan = self.commit(writer)
        self.assertEqual(self.read(plan).to_batches(), [batch])
        self.client = validating
        with self.assertRaises(DovetailError) as raised:
            self.read(plan)
        error = raised.exception
        self.assertEqual((error.kind, error.map_index), (C.DOVETAIL_OUTPUT_CORRUPT, 1))

    def test_what_a_null_or_a_slice_hides_does_not_matter(self) -> None:
        mask, hidden = pa.array([True, False, True]), pa.array([False, True, False])
        stale = pc.if_else(mask, pa.array([b"a", b"\xff", b"c"]), None).cast(pa.string())
        numbers, offsets = pa.array([1, None, 3]), pa.array([0, 1, 2, 3], pa.int32())
        required = pa.field("n", pa.int64(), nullable=False)
        inner = pa.StructArray.from_arrays([numbers], fields=[required])
        columns = [
            stale,
            pa.ListArray.from_arrays(offsets, stale),
            pa.ListArray.from_arrays(offsets, numbers, pa.list_(required), mask=hidden),
            pa.ListArray.from_arrays(offsets, numbers, pa.list_(required)).slice(2),
            pa.ListArray.from_arrays(offsets, inner).slice(0, 1),
            pa.StructArray.from_arrays([inner], ["inner"], mask=hidden),
            pa.FixedSizeListArray.from_arrays(inner, 1, mask=hidden),
        ]
        validating = self.client
        for column, validate in itertools.product(columns, ["true", "false"]):
            with self.subTest(type=str(column.type), validate=validate):
                self.start({"root": self.root, "arrow.validate": validate})
                batch = pa.record_batch({"x": column})
                writer = self.writer(batch.schema)
                DOVETAIL.write(writer, batch, 0)
                plan, self.client = self.commit(writer), validating
                self.assertEqual(self.read(plan).to_batches(), [batch])

    def test_a_schema_comes_back_whole_or_is_refused(self) -> None:
        schema = pa.schema([("id", pa.uuid()), ("texts", pa.list_(pa.json_()))], {"k": "v"})
        self.assertTrue(self.read(self.commit(self.writer(schema))).schema.equals(schema, True))
        twice = pa.KeyValueMetadata([("k", "1"), ("k", "2")])
        for cause, refused in [
            ("extension type", pa.schema([("id", pa.dictionary(pa.int8(), pa.uuid()))])),
            ("extension type", pa.schema([("id", pa.dictionary(pa.int8(), pa.json_()))])),
            ('key "k" twice', BATCH.schema.with_metadata(twice)),
            ("metadata that is not UTF-8", BATCH.schema.with_metadata({"k": b"\xff"})),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(DovetailError, cause):
                self.writer(refused)

    def test_records_and_batches_do_not_mix(self) -> None:
        records = FFI.new("dovetail_batch *", {"size": FFI.sizeof("dovetail_batch")})
        self.assert_invalid("only batches", "writer_write", self.writer(), records, 0)
        arguments = (self.client, DOVETAIL.lend(self.shuffle), 0, 0, FFI.NULL)
        with (
            DOVETAIL.handle("writer_new", *arguments) as plain,
            self.assertRaisesRegex(DovetailError, "takes records"),
        ):
            DOVETAIL.write(plain, BATCH, 0)

    def test_with_no_time_to_wait_each_batch_is_taken_once(self) -> None:
        writer, pending = self.writer(), 0
        batch = pa.record_batch({"n": range(500_000)})
        for partition in range(3):
            with DOVETAIL.exported(batch.schema) as schema, DOVETAIL.exported(batch) as array:
                arguments = (writer, schema, array, partition, 0)
                while DOVETAIL.call("arrow_writer_write", *arguments) == C.DOVETAIL_PENDING:
                    self.assertFalse(is_released(array))
                    pending += 1
                self.assertTrue(is_released(array))
        self.assertGreater(pending, 0)
        self.assertEqual(self.read(self.commit(writer)), pa.Table.from_batches([batch] * 3))

    def test_peek_gives_each_partition_and_then_the_end(self) -> None:
        writer, partition = self.writer(), FFI.new("uint32_t *")
        DOVETAIL.write(writer, BATCH, [3, 1, 3])
        with DOVETAIL.reader(self.client, self.commit(writer)) as (reader, batches):
            seen = []
            while DOVETAIL.call("arrow_reader_peek", reader, -1, partition) != C.DOVETAIL_END:
                seen.append((partition[0], batches.read_next_batch().column(0).to_pylist()))
            stats = FFI.new("dovetail_result *", {"size": FFI.sizeof("dovetail_result")})
            DOVETAIL.call("reader_stats", reader, stats)
            self.assertGreater(stats.numbers[0], 0)
            DOVETAIL.call("free", stats.owner)
        self.assertEqual(seen, [(1, [2]), (3, [1, 3])])

    def test_rows_with_no_columns_are_counted(self) -> None:
        writer = self.writer(pa.schema([]))
        DOVETAIL.write(writer, BATCH.select([]), [0, 1, 0])
        self.assertEqual(self.read(self.commit(writer)).num_rows, 3)

    def test_a_lost_output_keeps_its_kind_and_map(self) -> None:
        writer = self.writer()
        DOVETAIL.write(writer, BATCH, 0)
        plan = self.commit(writer)
        next(path for path in Path(self.root).rglob("*") if path.is_file()).unlink()
        with self.assertRaises(DovetailError) as raised:
            self.read(plan)
        error = raised.exception
        self.assertEqual((error.kind, error.map_index), (C.DOVETAIL_OUTPUT_LOST, 1))
        self.assertIn(str(error), str(error.__context__))


class OnS3(Job):
    def setUp(self) -> None:
        program, pipe = "target/debug/examples/s3-test-server", subprocess.PIPE
        server = self.enterContext(subprocess.Popen(program, stdin=pipe, stdout=pipe, text=True))
        assert server.stdout
        self.endpoint = server.stdout.readline().strip()
        keys = {"s3.access-key": "dovetail-test", "s3.secret-key": "dovetail-test-secret"}
        self.start({"root": "s3://shuffle/root", "s3.endpoint": self.endpoint, **keys})

    def control(self, action: str, body: bytes = b"") -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{self.endpoint}/_control/{action}", body).close()

    def test_another_thread_can_cancel_a_stream_that_waits(self) -> None:
        writer = self.writer()
        DOVETAIL.write(writer, BATCH, 0)
        plan = self.commit(writer)
        self.assertEqual(self.read(plan).to_batches(), [BATCH])

        self.control("fault", b"hold on=get")
        reader, stream = FFI.new("dovetail_handle *"), arrow_ffi.new("struct ArrowArrayStream *")
        c_stream = FFI.cast("ArrowArrayStream *", int(arrow_ffi.cast("uintptr_t", stream)))
        DOVETAIL.call("arrow_reader_new", self.client, [DOVETAIL.lend(plan)], 1, reader, c_stream)
        with ThreadPoolExecutor() as threads:
            waiting = threads.submit(stream.get_next, stream, arrow_ffi.new("struct ArrowArray *"))
            status = C.dovetail_arrow_reader_peek(reader[0], 100, FFI.new("uint32_t *"))
            DOVETAIL.call("cancel", reader[0])
            self.assertEqual((status, waiting.result(60)), (C.DOVETAIL_PENDING, errno.ECANCELED))
        self.assertIn(b"cancelled", arrow_ffi.string(stream.get_last_error(stream)))
        DOVETAIL.call("free", reader[0])
        self.assertEqual(
            stream.get_next(stream, arrow_ffi.new("struct ArrowArray *")), errno.EINVAL
        )
        stream.release(stream)
        self.assertFalse(stream.release)
        self.control("clear")


if __name__ == "__main__":
    unittest.main()
