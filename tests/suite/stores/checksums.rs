//! Whatever a store makes of CRC32C, an upload that was damaged on its way is not stored.

use dovetail::ErrorKind;

use super::{Job, MIB, assert_fails};
use crate::support::s3::Server;

/// Too large for a single PUT.
const LARGE: usize = 17 * MIB;

/// The server refuses a part's checksum that was not declared, or that the completion leaves out.
#[tokio::test]
async fn parts_carry_the_checksum_that_their_upload_declared() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[]);
    job.client.check().await.unwrap();
    server.fault("flip-request count=1 on=part");
    job.write(0, LARGE).await.unwrap();
    job.assert_intact(0..1, LARGE).await;
    assert_eq!((job.counter("requests.retried"), server.count("create")), (1, 1));
}

#[tokio::test]
async fn a_store_that_refuses_crc32c_gets_md5_and_is_soon_asked_no_more() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[]);
    server.fault("no-checksums");
    for map in 0..5 {
        job.write(map, 1000).await.unwrap();
    }
    assert_eq!((server.count("put"), server.count("faulted")), (8, 3));
    for (map, bytes, operation) in [(5, 50_000, "put"), (6, LARGE, "part")] {
        server.fault(&format!("flip-request count=1 on={operation}"));
        job.write(map, bytes).await.unwrap();
        job.assert_intact(map..map + 1, bytes).await;
    }
    assert_eq!(job.counter("requests.retried"), 2);
}

#[tokio::test]
async fn a_store_that_refuses_crc32c_only_on_parts_takes_large_outputs() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[]);
    server.fault("no-checksums on=create,part");
    job.client.check().await.unwrap();
    job.write(0, LARGE).await.unwrap();
    job.assert_intact(0..1, LARGE).await;
}

#[tokio::test]
async fn a_stray_refusal_of_the_first_upload_turns_nothing_off() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[]);
    server.fault("status=400 count=1");
    job.write(0, 50_000).await.unwrap();
    server.fault("flip-request count=1");
    job.write(1, 50_000).await.unwrap();
    job.assert_intact(0..2, 50_000).await;
}

#[tokio::test]
async fn a_stray_refusal_does_not_turn_off_checksums_that_have_worked() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[]);
    job.write(0, 1000).await.unwrap();
    server.fault("status=400 count=1");
    assert_fails(job.write(1, 1000).await, ErrorKind::InvalidArgument, &["400"]);
    server.fault("flip-request count=1");
    job.write(1, 1000).await.unwrap();
    job.assert_intact(0..2, 1000).await;
}
