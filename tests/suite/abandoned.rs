//! Futures that are dropped before they end.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use dovetail::arrow::ArrowWriter;
use dovetail::{Batch, ErrorKind, Result, Writer, WriterOptions};

use crate::support::job::*;

const SMALL: [(&str, &str); 2] = [("memory", "1m"), ("compression", "none")];

fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

#[track_caller]
fn assert_given_up<T: std::fmt::Debug>(outcome: Result<T>) {
    let error = outcome.expect_err("records are missing");
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(error.to_string().contains("given up"), "{error}");
}

fn writer(job: &Job) -> Writer {
    job.client.writer(&job.shuffle(1, 1), 0, 0, WriterOptions::default()).unwrap()
}

fn numbers() -> RecordBatch {
    let column: ArrayRef = Arc::new(Int64Array::from_iter_values(0..500_000));
    RecordBatch::try_from_iter([("n", column)]).unwrap()
}

fn arrow_writer(job: &Job, batch: &RecordBatch) -> ArrowWriter {
    let options = WriterOptions::default();
    job.client.arrow_writer(&job.shuffle(1, 1), 0, 0, options, batch.schema()).unwrap()
}

#[test]
fn a_write_that_is_dropped_halfway_fails_the_writer() {
    let (data, lengths, partitions) =
        (vec![1; 64 << 20], vec![1 << 10; 64 << 10], vec![0; 64 << 10]);
    for writes_again in [false, true] {
        let job = Job::new(&SMALL);
        let mut writer = writer(&job);
        let batch = Batch::new(&data, &lengths, &partitions).unwrap();
        assert!(poll_once(writer.write_batch(batch)).is_pending(), "it is far over the budget");
        if writes_again {
            assert_given_up(block_on(writer.write(0, b"later")));
        }
        assert_given_up(block_on(writer.commit()));
        assert!(is_empty(job.root.path()));
    }
}

/// As when another branch of a `select!` is ready first.
#[test]
fn a_write_that_is_never_polled_fails_the_writer() {
    let (job, batch) = (Job::new(&[]), numbers());
    let (mut of_one, mut of_many) = (writer(&job), writer(&job));
    drop(of_one.write(0, b"row"));
    assert_given_up(block_on(of_one.commit()));
    drop(of_many.write_batch(Batch::new(b"row", &[3], &[0]).unwrap()));
    assert_given_up(block_on(of_many.commit()));
    let mut of_arrow = arrow_writer(&job, &batch);
    drop(of_arrow.write(0, &batch));
    assert_given_up(block_on(of_arrow.commit()));
}

#[test]
fn an_arrow_write_that_is_dropped_halfway_fails_the_writer() {
    let batch = numbers();
    for writes_again in [false, true] {
        let job = Job::new(&SMALL);
        let mut writer = arrow_writer(&job, &batch);
        assert!(poll_once(writer.write(0, &batch)).is_pending(), "it is far over the budget");
        if writes_again {
            assert_given_up(block_on(writer.write_rows(&[0], &batch.slice(0, 1))));
        }
        assert_given_up(block_on(writer.commit()));
        assert!(is_empty(job.root.path()));
    }
}

#[test]
fn reads_that_are_dropped_lose_and_repeat_nothing() {
    let job = Job::new(&SMALL);
    let mut input = random_input(1, 300, 0..20_000, 1);
    input.insert(100, (0, vec![7; 3 << 20]));
    job.run_map(&job.shuffle(1, 1), 0, &input);
    let mut reader = job.client.reader(&[job.plan(0..1)]).unwrap();
    let (mut read, mut dropped) = (Input::new(), 0);
    loop {
        drop(reader.next());
        match poll_once(reader.next()).map(Result::unwrap) {
            Poll::Pending => dropped += 1,
            Poll::Ready(Some(records)) => read.extend(records.iter().map(|it| (0, it.to_vec()))),
            Poll::Ready(None) => break,
        }
        std::thread::yield_now();
    }
    assert!(read == input && dropped > 0, "{dropped} were dropped");
}

#[test]
fn arrow_reads_that_are_dropped_lose_and_repeat_nothing() {
    let (job, batch) = (Job::new(&SMALL), numbers());
    let mut writer = arrow_writer(&job, &batch);
    block_on(writer.write(0, &batch)).unwrap();
    job.tracker.register(&block_on(writer.commit()).unwrap().location, b"").unwrap();
    let mut reader = job.client.arrow_reader(&[job.plan(0..1)]).unwrap();
    let (mut rows, mut dropped) = (0, 0);
    loop {
        match poll_once(reader.next()).map(Result::unwrap) {
            Poll::Pending => dropped += 1,
            Poll::Ready(Some((_, piece))) => {
                assert!(piece == batch.slice(rows, piece.num_rows()));
                rows += piece.num_rows();
            }
            Poll::Ready(None) => break,
        }
        std::thread::yield_now();
    }
    assert!(rows == batch.num_rows() && dropped > 0, "{rows} rows, {dropped} were dropped");
}
