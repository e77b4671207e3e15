//! A body that is short, slow or wrong never passes for the data, or for its loss.

use std::time::Duration;

use dovetail::ErrorKind;

use dovetail_testing::wait::eventually;

use super::{Job, MIB, PARTITIONS, assert_fails, drain, expected};
use crate::support::s3::Server;

const BYTES: usize = 6000;

async fn stored(changes: &[(&str, &str)]) -> (Server, Job) {
    let server = Server::start();
    let job = Job::new(server.settings(), changes);
    job.write(0, BYTES).await.unwrap();
    (server, job)
}

/// The first and last byte of each range that was asked for.
fn ranges(server: &Server) -> Vec<(usize, usize)> {
    let parse = |range: String| {
        let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
        (first.parse().unwrap(), last.parse().unwrap())
    };
    server.requests().into_iter().filter_map(|request| request.range).map(parse).collect()
}

#[tokio::test]
async fn a_body_in_tiny_pieces_is_put_together() {
    let (server, job) = stored(&[]).await;
    server.fault("trickle");
    job.assert_intact(0..1, BYTES).await;
    assert_eq!((server.count("get"), server.count("faulted")), (1, 1));
}

#[tokio::test]
async fn a_body_that_ends_between_blocks_is_resumed_there() {
    let (server, job) = stored(&[]).await;
    drain(job.reader(0..1, 0..1)).await.unwrap();
    let boundary = ranges(&server)[0].1 + 1;
    for effect in ["cut", "short"] {
        server.fault(&format!("{effect}={boundary} count=1"));
        job.assert_intact(0..1, BYTES).await;
        let [.., (0, last), resumed] = ranges(&server)[..] else { panic!("{effect}: no retry") };
        assert_eq!(resumed, (boundary, last));
    }
    assert_eq!(job.counter("requests.retried"), 2);
}

#[tokio::test]
async fn a_read_that_keeps_advancing_outlives_the_retry_time() {
    let (server, job) = stored(&[("retry.timeout", "100ms")]).await;
    server.fault("short=500");
    job.assert_intact(0..1, BYTES).await;
    assert!(server.count("get") > 12);
}

#[tokio::test]
async fn each_passing_fault_costs_only_a_retry() {
    let (server, job) = stored(&[]).await;
    let faults = [
        "cut=0",
        "short=0",
        "flip",
        "ignore-range",
        "drop-reply",
        "slow-down",
        "status=429",
        "status=500:InternalError",
        "status=502",
        "status=400:RequestTimeout",
    ];
    for (done, fault) in (1..).zip(faults) {
        server.fault(&format!("{fault} count=1"));
        job.assert_intact(0..1, BYTES).await;
        assert_eq!((server.count("faulted"), job.counter("requests.retried")), (done, done));
    }
    assert_eq!(job.counter("requests.get"), server.count("get"));
}

#[tokio::test]
async fn a_lasting_fault_names_the_object_and_range_and_loses_no_output() {
    let (server, job) = stored(&[("retry.timeout", "100ms")]).await;
    let key = server.keys().remove(0);
    let faults = [
        ("cut=0", ErrorKind::Unavailable, "broke"),
        ("short=0", ErrorKind::Unavailable, "early"),
        ("ignore-range", ErrorKind::Unavailable, "ignored the range"),
        ("slow-down", ErrorKind::Unavailable, "503 SlowDown"),
        ("status=403:AccessDenied", ErrorKind::AccessDenied, "403 AccessDenied"),
        ("status=404:NoSuchBucket", ErrorKind::InvalidArgument, "NoSuchBucket"),
        ("status=404", ErrorKind::InvalidArgument, "404"),
    ];
    for (fault, kind, cause) in faults {
        server.fault(fault);
        assert_fails(job.read(0..1).await, kind, &[&key, "bytes 0..", cause]);
        if fault != "ignore-range" {
            assert_fails(job.tracker.verify(0).await, kind, &[&key, cause]);
        }
        server.clear_faults();
    }
    job.assert_intact(0..1, BYTES).await;
}

#[tokio::test]
async fn a_bit_that_always_flips_is_an_error() {
    let (server, job) = stored(&[]).await;
    server.fault("flip");
    assert_fails(
        job.read(0..1).await,
        ErrorKind::OutputCorrupt,
        &["map 0", &server.keys()[0], "in bytes "],
    );
}

#[tokio::test]
async fn the_whole_object_will_do_for_a_range_that_covers_it() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[("retry.timeout", "0")]);
    job.write(0, 0).await.unwrap();
    server.fault("ignore-range");
    assert_eq!(job.tracker.verify(0).await.unwrap(), [0; 0]);
    assert_eq!(server.count("faulted"), 1);
}

#[tokio::test]
async fn a_silent_connection_is_dropped_and_the_read_resumes() {
    let (server, job) = stored(&[("request.timeout", "1s")]).await;
    server.fault("stall=1234 count=1");
    job.assert_intact(0..1, BYTES).await;
    let starts: Vec<_> = ranges(&server).iter().map(|range| range.0).collect();
    assert_eq!((starts[0], starts.last()), (0, Some(&1234)));
}

#[tokio::test]
async fn a_reply_that_never_starts_is_asked_for_again() {
    let (server, job) = stored(&[("request.timeout", "1s")]).await;
    server.fault("hold on=get count=1");
    job.assert_intact(0..1, BYTES).await;
    assert_eq!(server.count("held"), 1);
}

#[tokio::test]
async fn a_slow_download_outlasts_the_timeout() {
    let (server, job) = stored(&[("request.timeout", "2s"), ("retry.timeout", "0")]).await;
    // At most 7 bytes a piece, so this takes over 2.5 s.
    server.fault("trickle=2");
    job.assert_intact(0..1, BYTES).await;
    assert_eq!((server.count("get"), server.count("faulted")), (1, 1));
}

#[tokio::test]
async fn a_consumer_may_pause_for_longer_than_the_timeout() {
    pause_between_records(Duration::from_secs(3)).await;
}

#[tokio::test]
#[ignore = "slow: make test-patience"]
async fn at_length_a_consumer_may_pause_as_a_spilling_reducer_does() {
    pause_between_records(Duration::from_secs(10)).await;
}

async fn pause_between_records(pause: Duration) {
    let server = Server::start();
    let changes = [("request.timeout", "2s"), ("retry.timeout", "0"), ("memory", "4m")];
    let job = Job::new(server.settings(), &changes);
    job.write(0, 8 * MIB).await.unwrap();
    let mut reader = job.reader(0..1, 0..PARTITIONS);
    let first = reader.next().await.unwrap().unwrap().iter().len();
    tokio::time::sleep(pause).await;
    let before = server.count("get");
    assert_eq!(first + drain(reader).await.unwrap().len(), expected(0..1, 8 * MIB).len());
    assert!(server.count("get") > before, "all was fetched before the pause");
}

#[tokio::test]
async fn an_object_that_goes_in_the_middle_of_a_read_is_lost() {
    let (server, job) = stored(&[]).await;
    server.fault("hold on=get count=1");
    server.fault("cut=3000 count=1");
    let delete = async {
        eventually("requests are held", async || server.count("held") > 0).await;
        server.delete(&server.keys()[0]);
        server.release();
    };
    assert_fails(tokio::join!(job.read(0..1), delete).0, ErrorKind::OutputLost, &["map 0"]);
}

#[tokio::test]
async fn a_probe_that_is_damaged_once_is_read_again() {
    let (server, job) = stored(&[]).await;
    server.fault("flip count=1");
    job.client.check().await.unwrap();
    assert_eq!((server.count("get"), server.count("faulted")), (2, 1));
}
