"""Errors, Ctrl-C and other threads."""

import os
import pickle
import signal
import socket
import threading
import time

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
        (ROWS.to_reader(10), [0] * 999, "999 partitions were given for 1000 rows"),
        (ROWS, pa.array([0.5] * 1000), "integers"),
        (ROWS, pa.array([None] * 1000, pa.int32()), "null"),
        (ROWS, dovetail.by_hash("m"), 'no column "m"'),
        (pa.table({"n": ["text"]}), 0, "Utf8"),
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


@pytest.fixture
def silent_job(new_job):
    """Its store takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield new_job(
            "s3://bucket/shuffle",
            s3_endpoint=f"http://127.0.0.1:{server.getsockname()[1]}",
            s3_region="us-east-1",
            s3_access_key="test",
            s3_secret_key="test",
        )


def press_ctrl_c_soon():
    """This thread can run only if the call that it interrupts has released the GIL."""
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()


def test_ctrl_c_ends_a_commit_that_waits(silent_job):
    writer = silent_job.client.writer(silent_job.shuffle, 0)
    writer.write(ROWS, 0)
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        writer.commit()
    with pytest.raises(dovetail.CancelledError):
        writer.commit()


@pytest.mark.parametrize("read", [list, pa.table])
def test_ctrl_c_ends_a_read_that_waits(job, read):
    job.write(ROWS, 0)
    pa.table(job.reader())
    # Opening a pipe waits, as a mount that hangs does.
    (file,) = job.files()
    file.unlink()
    os.mkfifo(file)
    press_ctrl_c_soon()
    try:
        with pytest.raises(KeyboardInterrupt):
            try:
                read(job.reader())
            except OSError:
                time.sleep(5)
    finally:
        os.close(os.open(file, os.O_RDWR))
