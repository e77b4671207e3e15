//! However an upload goes, it ends as one whole object or as nothing.

use std::pin::pin;
use std::time::Duration;

use dovetail::ErrorKind;

use super::{Job, MIB, assert_fails, minio_settings};
use crate::support::relay::Relay;
use crate::support::s3::Server;

/// Too large for a single PUT.
const LARGE: usize = 17 * MIB;

#[track_caller]
fn assert_holds(server: &Server, objects: usize) {
    assert_eq!((server.keys().len(), server.open_uploads()), (objects, vec![]));
}

#[tokio::test]
async fn each_step_outlasts_throttling_errors_and_lost_replies() {
    let faults = [
        "slow-down count=2 on=create",
        "slow-down count=2 on=part",
        "slow-down count=2 on=complete",
        "status=200:SlowDown count=2 on=create",
        "status=200:SlowDown count=2 on=part",
        "status=200:SlowDown count=2 on=complete",
        "status=200:InternalError count=2 on=complete",
        "drop-reply count=2 on=create",
        "drop-reply count=2 on=part",
        "drop-reply count=2 on=complete",
        "flip-request count=2 on=part",
        "flip-request count=2 on=complete",
    ];
    for fault in faults {
        let server = Server::start();
        let job = Job::new(server.settings(), &[]);
        server.fault(fault);
        job.write(0, LARGE).await.unwrap();
        assert_eq!((server.count("faulted"), job.counter("requests.retried")), (2, 2), "{fault}");
        let sent = ["create", "part", "complete"].map(|step| server.count(step));
        assert_eq!(job.counter("requests.put"), sent.iter().sum::<u64>());
        assert_holds(&server, 1);
        job.assert_intact(0..1, LARGE).await;
    }
}

#[tokio::test]
async fn a_single_put_is_sent_again() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[]);
    server.fault("slow-down count=1");
    server.fault("drop-reply skip=1 count=1");
    job.write(0, 1000).await.unwrap();
    assert_eq!((server.count("put"), server.count("create")), (3, 0));
    job.assert_intact(0..1, 1000).await;
}

#[tokio::test]
async fn a_bit_that_flips_on_its_way_to_the_store_is_not_stored() {
    for (setting, puts) in [
        (("s3.checksum", "true"), 2),
        (("s3.sign-payload", "true"), 2),
        (("s3.checksum", "false"), 1),
    ] {
        let server = Server::start();
        let job = Job::new(server.settings(), &[setting]);
        server.fault("flip-request count=1");
        job.write(0, 50_000).await.unwrap();
        assert_eq!((server.count("put"), job.read(0..1).await.is_ok()), (puts, puts == 2));
    }
}

#[tokio::test]
#[ignore = "needs MinIO: make test-checksums"]
async fn a_real_store_refuses_a_put_or_a_part_with_a_flipped_bit() {
    let server = std::env::var("DOVETAIL_TEST_S3_ENDPOINT").unwrap();
    for bytes in [MIB, LARGE] {
        let relay = Relay::start(&server["http://".len()..]);
        relay.flip_bit(bytes / 2);
        let job =
            Job::new(minio_settings(), &[("s3.endpoint", &format!("http://{}", relay.address))]);
        job.write(0, bytes).await.unwrap();
        assert_eq!(job.counter("requests.retried"), 1);
        job.assert_intact(0..1, bytes).await;
        job.tracker.delete_all().await.unwrap();
    }
}

#[tokio::test]
async fn an_upload_that_vanished_is_no_success() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[]);
    server.fault("status=404:NoSuchUpload on=complete");
    assert_fails(job.write(0, LARGE).await, ErrorKind::Unavailable, &["NoSuchUpload"]);
    assert_holds(&server, 0);
}

#[tokio::test]
async fn a_failed_upload_is_taken_back() {
    let faults = [
        ("slow-down on=part skip=1", LARGE, ErrorKind::Unavailable),
        ("status=403:AccessDenied on=part skip=1", LARGE, ErrorKind::AccessDenied),
        ("status=200:InternalError on=complete", LARGE, ErrorKind::Unavailable),
        ("drop-reply on=create", LARGE, ErrorKind::Unavailable),
        ("drop-reply on=complete", LARGE, ErrorKind::Unavailable),
        ("status=200:InternalError on=put", 1000, ErrorKind::Unavailable),
        ("drop-reply on=put", 1000, ErrorKind::Unavailable),
    ];
    for (fault, bytes, kind) in faults {
        let server = Server::start();
        let job = Job::new(server.settings(), &[("retry.timeout", "100ms")]);
        server.fault(fault);
        assert_fails(job.write(0, bytes).await, kind, &["s3://shuffle/root/"]);
        server.wait_until(|server| server.keys().is_empty() && server.open_uploads().is_empty());
    }
}

#[tokio::test]
async fn cancelling_with_a_request_in_flight_leaves_nothing() {
    for (step, bytes) in [("put", 1000), ("create", LARGE), ("part", LARGE), ("complete", LARGE)] {
        for hold in ["hold", "hold-request"] {
            let server = Server::start();
            let job = Job::new(server.settings(), &[]);
            server.fault(&format!("{hold} on={step}"));
            {
                let mut write = pin!(job.write(0, bytes));
                while server.count("held") == 0 {
                    let waited = tokio::time::timeout(Duration::from_millis(5), &mut write).await;
                    assert!(waited.is_err(), "{hold} {step}: the write ended");
                }
            }
            // Time for a clean-up that does not wait to go first, and be undone.
            tokio::time::sleep(Duration::from_millis(50)).await;
            server.clear_faults();
            server.wait_until(|server| {
                let undone = server.count("abort") + server.count("delete") > 0;
                undone && server.count("held") + server.count("in-flight") == 0
            });
            server
                .wait_until(|server| server.keys().is_empty() && server.open_uploads().is_empty());
        }
    }
}

#[tokio::test]
async fn an_abort_does_not_wait_out_the_retries() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[("retry.timeout", "1h")]);
    server.fault("slow-down on=part");
    let writer = job.fill(0, 48 * MIB).await.unwrap();
    server.wait_until(|server| server.count("faulted") > 0);
    tokio::time::timeout(Duration::from_secs(60), writer.abort()).await.unwrap();
    assert_holds(&server, 0);
    server.wait_until(|_| job.counter("memory.used") == 0);
}

#[tokio::test]
async fn a_slow_upload_outlasts_the_timeout() {
    let server = Server::start();
    let changes = [("request.timeout", "6s"), ("retry.timeout", "0"), ("upload.part-size", "64m")];
    let job = Job::new(server.settings(), &changes);
    // Over 8 s for the one part, of which the sockets' buffers hide less than half.
    server.fault("slow-intake=10 on=part");
    job.write(0, 52 * MIB).await.unwrap();
    assert_eq!((server.count("part"), server.count("faulted")), (1, 1));
}

#[tokio::test]
async fn a_key_that_reads_like_an_error_is_only_a_key() {
    let server = Server::start();
    let changes = [("root", "s3://shuffle/SlowDown/InternalError"), ("prefixes", "1")];
    let job = Job::new(server.settings(), &changes);
    job.write(0, LARGE).await.unwrap();
    job.write(1, 10).await.unwrap();
    job.tracker.delete_all().await.unwrap();
    assert_holds(&server, 0);
    assert_eq!((job.counter("requests.retried"), server.count("bulk-delete")), (0, 1));
}

/// A job with this many more objects beside its one output.
async fn crowded(objects: usize) -> (Server, Job) {
    let server = Server::start();
    let job = Job::new(server.settings(), &[("prefixes", "1")]);
    job.write(0, 10).await.unwrap();
    let key = server.keys().remove(0);
    (0..objects).for_each(|loser| server.put(&format!("{key}{loser}"), ""));
    (server, job)
}

#[tokio::test]
async fn clean_up_pages_and_deletes_in_bulk_through_faults() {
    let (server, job) = crowded(2100).await;
    server.fault("slow-down on=list skip=1 count=1");
    server.fault("cut=100 on=list skip=2 count=1");
    server.fault("status=200:InternalError on=bulk-delete count=1");
    job.tracker.delete_shuffle(0).await.unwrap();
    assert_holds(&server, 0);
    assert_eq!(["list", "bulk-delete", "delete"].map(|name| server.count(name)), [5, 4, 0]);
}

#[tokio::test]
async fn clean_up_falls_back_on_single_deletes() {
    for fault in ["no-bulk-delete", "status=405 on=bulk-delete", "keep-keys"] {
        let (server, job) = crowded(20).await;
        server.fault(fault);
        job.tracker.delete_shuffle(0).await.unwrap();
        assert_holds(&server, 0);
        assert_eq!((server.count("bulk-delete"), server.count("delete")), (1, 21), "{fault}");
    }
}

#[tokio::test]
async fn clean_up_gives_up_on_bulk_deletes_that_always_break() {
    let (server, job) = crowded(20).await;
    server.fault("status=500 on=bulk-delete");
    job.tracker.delete_shuffle(0).await.unwrap();
    assert_holds(&server, 0);
    assert_eq!((server.count("bulk-delete"), server.count("delete")), (4, 21));
}

#[tokio::test]
async fn a_refused_delete_is_reported_and_stops_no_other() {
    let (server, job) = crowded(20).await;
    server.fault("no-bulk-delete");
    server.fault("status=403:AccessDenied on=delete count=1");
    assert_fails(job.tracker.delete_shuffle(0).await, ErrorKind::AccessDenied, &["delete"]);
    assert_holds(&server, 1);
}
