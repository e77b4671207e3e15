//! What a Rust engine needs: the client on the engine's own runtime, and reading as a stream.

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use dovetail::{Client, ErrorKind, Tracker, WriterOptions};
use futures::{StreamExt, TryStreamExt};
use tokio::runtime::Builder;

use crate::support::job::*;
use crate::support::s3::Server;

#[test]
fn a_client_works_on_the_callers_runtime_and_leaves_no_task_in_it() {
    let (server, inputs) = (Server::start(), [random_input(1, 2000, 0..2000, 7)]);
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let client =
        Client::builder().runtime(runtime.handle().clone()).build(server.settings()).unwrap();
    assert!(runtime.metrics().num_alive_tasks() > 0, "its background work is in the runtime");

    let tracker = Tracker::new(&client, "engine").unwrap();
    let shuffle = tracker.register_shuffle(0, 1, 7).unwrap();
    let location = write(&client, &shuffle, 0, 0, WriterOptions::default(), &inputs[0]).location;
    tracker.register(&location, b"").unwrap();
    let reader = client.reader(&[tracker.plan(0, 0..1, 0..7).unwrap()]).unwrap();
    // Inside the runtime, where nothing may block, and where the last handles are dropped too.
    let all = runtime.spawn(async move {
        let all: Vec<_> = reader.into_stream().try_collect().await.unwrap();
        tracker.delete_all().await.unwrap();
        drop(client);
        all
    });
    let mut output = Output::new();
    for owned in block_on(all).unwrap() {
        let records = owned.records();
        let group = output.entry((records.source().map, records.partition())).or_default();
        group.extend(records.iter().map(<[u8]>::to_vec));
    }
    assert!(output == expected(&inputs, 0..7));
    assert!(server.keys().is_empty());
    wait_until(|| runtime.metrics().num_alive_tasks() == 0);
}

#[test]
fn a_runtime_that_stopped_first_is_an_error_and_no_hang() {
    let root = tempfile::tempdir().unwrap();
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let builder = Client::builder().runtime(runtime.handle().clone());
    let client = builder.build([("root", root.path().to_str().unwrap())]).unwrap();
    let shuffle = Tracker::new(&client, "late").unwrap().register_shuffle(0, 1, 1).unwrap();
    let mut writer = client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
    block_on(writer.write(0, b"row")).unwrap();
    drop(runtime);
    assert_eq!(block_on(writer.commit()).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(block_on(client.check()).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_runtime_of_one_thread_is_refused() {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let builder = Client::builder().runtime(runtime.handle().clone());
    let error = builder.build([("root", "/mnt/shuffle")]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(error.to_string().contains("multi-threaded"), "{error}");
}

#[test]
fn a_stream_ends_after_the_error_that_names_a_lost_map() {
    let job = Job::new(&[]);
    let commit = job.run_map(&job.shuffle(1, 1), 0, &random_input(1, 10, 1..10, 1));
    fs::remove_file(job.file_of(&commit.location)).unwrap();
    let mut stream = job.client.reader(&[job.plan(0..1)]).unwrap().into_stream();
    let error = block_on(stream.next()).unwrap().unwrap_err();
    assert_eq!((error.kind(), error.output().unwrap().map), (ErrorKind::OutputLost, 0));
    assert!(block_on(stream.next()).is_none() && block_on(stream.next()).is_none());
}

#[test]
fn arrow_batches_come_as_a_stream() {
    let job = Job::new(&[]);
    let column: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..5));
    let batch = RecordBatch::try_from_iter([("n", column)]).unwrap();
    let (shuffle, options) = (job.shuffle(1, 3), WriterOptions::default());
    let mut writer = job.client.arrow_writer(&shuffle, 0, 0, options, batch.schema()).unwrap();
    for partition in [0, 2] {
        block_on(writer.write(partition, &batch)).unwrap();
    }
    job.tracker.register(&block_on(writer.commit()).unwrap().location, b"").unwrap();
    let stream = job.client.arrow_reader(&[job.plan(0..3)]).unwrap().into_stream();
    assert_eq!(block_on(stream.try_collect::<Vec<_>>()).unwrap(), [(0, batch.clone()), (2, batch)]);
}
