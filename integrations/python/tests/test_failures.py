"""Errors, Ctrl-C and other threads."""

import os
import pickle
import re
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dovetail
import polars as pl
import pyarrow as pa
import pytest

ROWS = pa.table({"n": range(1000)})


@pytest.mark.parametrize(
    ("data", "partitions", "cause"),
    [
        (ROWS, 7, "no partition 7"),
        (ROWS, -1, "no partition -1"),
        (ROWS.to_batches()[0], [0] * 999, "999 partitions were given for 1000 rows"),
        (ROWS, pa.array([0.5] * 1000), "integers"),
        (ROWS, pa.array([None] * 1000, pa.int32()), "null"),
        (ROWS, dovetail.by_hash("m"), 'no column "m"'),
        (pa.table({"n": ["text"]}), 0, "Utf8"),
        (ROWS, "n", r"by_hash\('n'\)"),
        (pa.array([1]), 0, "not a struct"),
    ],
)
def test_a_refused_write_leaves_the_writer_as_it_was(job, data, partitions, cause):
    writer = job.client.writer(job.shuffle, 0, schema=ROWS.schema)
    with pytest.raises(dovetail.InvalidArgumentError, match=cause):
        writer.write(data, partitions)
    with pytest.raises(TypeError, match="dict"):
        writer.write({"n": [1]}, 0)
    writer.write(ROWS, 0)
    job.tracker.register(writer.commit().location)
    assert pa.table(job.reader()) == ROWS


def test_a_stream_that_fails_half_way_is_never_committed(job):
    def batches():
        yield from ROWS.to_batches()
        raise RuntimeError("the source broke")

    writer = job.client.writer(job.shuffle, 0)
    with pytest.raises(OSError, match="the source broke"):
        writer.write(pa.RecordBatchReader.from_batches(ROWS.schema, batches()), 0)
    with pytest.raises(dovetail.CancelledError, match="rows are missing"):
        writer.commit()


def test_a_stream_that_a_refused_write_used_up_is_never_committed(job):
    writer, stream = job.client.writer(job.shuffle, 0), ROWS.to_reader(10)
    with pytest.raises(dovetail.InvalidArgumentError, match="999 partitions"):
        writer.write(stream, [0] * 999)
    with pytest.raises(dovetail.CancelledError, match="rows are missing"):
        writer.write(stream, 0)


def test_an_enum_with_other_values_is_refused(job):
    writer = job.client.writer(job.shuffle, 0)
    writer.write(pl.DataFrame({"e": ["x"]}, {"e": pl.Enum(["y", "x"])}), 0)
    with pytest.raises(dovetail.InvalidArgumentError, match="metadata differs"):
        writer.write(pl.DataFrame({"e": ["q"]}, {"e": pl.Enum(["q", "r"])}), 0)


def test_leaving_a_writer_without_a_commit_leaves_nothing(new_job):
    job = new_job(memory="2m", compression="none")
    with job.client.writer(job.shuffle, 0) as writer:
        writer.write(pa.table({"n": range(2_000_000)}), 0)
        assert job.files()
    assert job.files() == []


@pytest.mark.parametrize("read", [list, pa.table, pl.DataFrame])
@pytest.mark.parametrize("kind", [dovetail.OutputLostError, dovetail.OutputCorruptError])
def test_bad_output_names_its_map_through_any_library(job, read, kind):
    job.write(ROWS, 0)
    before = job.files()
    job.write(ROWS, 0, 1, attempt=5)
    (file,) = set(job.files()) - set(before)
    if kind is dovetail.OutputLostError:
        file.unlink()
    else:
        file.write_bytes(b"!" + file.read_bytes()[1:][::-1])
    with pytest.raises(kind, match="map 1") as raised, job.reader(maps=None) as reader:
        read(reader)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (type(error), error.shuffle, error.map, error.attempt) == (kind, 0, 1, 5)
    assert job.tracker.unregister(error.shuffle, error.map, error.attempt)


def test_settings_are_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="`memroy`.*`memory`"):
        dovetail.Client(tmp_path, memroy="1g")
    with pytest.raises(ValueError, match="`encryption_key` cannot be of type bytes") as raised:
        dovetail.Client(tmp_path, encryption_key=b"secret")
    assert "secret" not in str(raised.value)
    client = dovetail.Client(tmp_path, memory=64 << 20, arrow_validate=False)
    assert client.counters()["memory.budget"] == 64 << 20


class Store(BaseHTTPRequestHandler):
    """As much of S3 as one small output needs. It answers only while the server's event is set."""

    def do_PUT(self):
        self.server.stored = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(200, b"", {})

    def do_GET(self):
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        stored = self.server.stored
        self.reply(
            206, stored[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(stored)}"}
        )

    def reply(self, status, body, headers):
        self.server.answers.wait()
        self.send_response(status)
        for name, value in {**headers, "ETag": '"1"', "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def slow_job(new_job):
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        threading.Thread(target=server.serve_forever).start()
        job = new_job(
            "s3://bucket/shuffle",
            s3_endpoint=f"http://127.0.0.1:{server.server_port}",
            s3_region="us-east-1",
            s3_access_key="test",
            s3_secret_key="test",
        )
        job.answers = server.answers = threading.Event()
        yield job
        server.answers.set()
        server.shutdown()


def press_ctrl_c_soon():
    """This thread can run only if the call that it interrupts has released the GIL."""
    # A shell makes its background jobs ignore the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()


def test_ctrl_c_ends_a_commit_that_waits(slow_job):
    writer = slow_job.client.writer(slow_job.shuffle, 0)
    writer.write(ROWS, 0)
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        writer.commit()
    with pytest.raises(dovetail.CancelledError):
        writer.commit()


@pytest.mark.parametrize("read", [list, pa.table])
def test_ctrl_c_ends_a_read_that_waits(slow_job, read):
    slow_job.answers.set()
    slow_job.write(ROWS, 0)
    assert pa.table(slow_job.reader()) == ROWS
    slow_job.answers.clear()
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        try:
            read(slow_job.reader())
        except OSError:
            # PyArrow's own error comes first, and cannot swallow the interrupt.
            time.sleep(0)
