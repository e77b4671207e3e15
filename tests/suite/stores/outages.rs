//! One of several roots goes down, and comes back.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use dovetail::{Client, ErrorKind, Location, WriterOptions};
use futures::future::try_join_all;
use tempfile::TempDir;

use super::{Job, MIB, Settings, assert_fails, changed, leaves};
use crate::support::s3::Server;

/// A bucket and a folder. Anything that waits out the retries hangs.
fn two_roots() -> (Server, TempDir, Settings) {
    let (server, folder) = (Server::start(), TempDir::new().unwrap());
    let roots = format!("s3://shuffle/root, {}", folder.path().display());
    let settings = changed(server.settings(), &[("root", &roots)]);
    (server, folder, settings)
}

fn patient_job(settings: Settings) -> Job {
    Job::new(settings, &[("retry.timeout", "1h"), ("prefixes", "1")])
}

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(180), work).await.expect("it waits for the dead root")
}

/// Writes further maps until `is_used` says that one has reached the root that was down.
async fn write_until(job: &Job, is_used: impl Fn() -> bool) {
    let start = Instant::now();
    for map in (100..2000).take_while(|_| !is_used()) {
        assert!(start.elapsed().as_secs() < 120, "the root is still avoided");
        job.write(map, 100).await.unwrap();
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert!(is_used() && job.counter("roots.down") == 0);
}

#[tokio::test]
async fn writes_leave_a_root_that_goes_down_and_return_when_it_is_back() {
    let (server, folder, settings) = two_roots();
    let job = patient_job(settings);
    server.fault("status=502");
    in_time(try_join_all((0..30).map(|map| job.write(map, 1000)))).await.unwrap();
    assert_eq!((leaves(folder.path()).len(), job.counter("roots.down")), (30, 1));

    let outputs_sent =
        || server.requests().iter().filter(|request| !request.key.contains("probe")).count();
    server.wait_until(|server| server.count("in-flight") == 0);
    let before = outputs_sent();
    try_join_all((30..60).map(|map| job.write(map, 1000))).await.unwrap();
    assert_eq!(outputs_sent(), before, "new writes still try the dead root");
    job.assert_intact(0..60, 1000).await;

    server.clear_faults();
    write_until(&job, || server.keys().iter().any(|key| !key.contains("probe"))).await;
}

#[tokio::test]
async fn an_output_in_parts_does_not_start_on_a_dead_root() {
    let (server, folder, settings) = two_roots();
    server.fault("status=502");
    // Each client learns for itself, and each output has an even chance of picking the bucket.
    for written in 1..40 {
        let job = patient_job(settings.clone());
        in_time(job.write(0, 17 * MIB)).await.unwrap();
        job.assert_intact(0..1, 17 * MIB).await;
        assert_eq!((leaves(folder.path()).len(), server.count("create")), (written, 0));
        if job.counter("roots.down") == 1 {
            return;
        }
    }
    panic!("no output was meant for the bucket");
}

#[tokio::test]
async fn a_folder_that_loses_its_mount_is_avoided_until_it_is_back() {
    let parent = TempDir::new().unwrap();
    let [mount, share, other] = ["mount", "share", "other"].map(|name| parent.path().join(name));
    let bare = TempDir::new_in("/dev/shm").unwrap();
    let point_at = |target: &std::path::Path| {
        let _ = fs::remove_file(&mount);
        symlink(target, &mount).unwrap();
    };
    fs::create_dir(&share).unwrap();
    point_at(&share);
    let roots = format!("{}/root, {}", mount.display(), other.display());
    let job = patient_job(vec![("root".into(), roots)]);
    job.client.check().await.unwrap();

    point_at(bare.path());
    try_join_all((0..30).map(|map| job.write(map, 1000))).await.unwrap();
    assert_eq!((leaves(&other).len(), job.counter("roots.down")), (30, 1));
    point_at(&share);
    write_until(&job, || leaves(&share).iter().any(|key| key.matches('/').count() > 1)).await;
}

async fn write_with_nonce(job: &Job, map: u32) -> Location {
    let options = WriterOptions::default().nonce(7);
    job.client.writer(&job.shuffle, map, 0, options).unwrap().commit().await.unwrap().location
}

#[tokio::test]
async fn another_client_finds_what_went_elsewhere_and_calls_nothing_lost_meanwhile() {
    let (server, _folder, settings) = two_roots();
    let job = patient_job(settings.clone());
    server.fault("status=502");
    let written =
        in_time(futures::future::join_all((0..30).map(|map| write_with_nonce(&job, map)))).await;
    let locate_all = async || {
        let client = patient_job(settings.clone()).client;
        let found = try_join_all((0..30).map(|map| client.locate(&job.shuffle, map, 0, 7)));
        assert_eq!(in_time(found).await.unwrap(), written);
    };
    locate_all().await;

    let hasty = Client::new(changed(settings.clone(), &[("retry.timeout", "0")])).unwrap();
    for map in 30..40 {
        assert_fails(hasty.locate(&job.shuffle, map, 0, 7).await, ErrorKind::Unavailable, &["502"]);
    }
    server.clear_faults();
    locate_all().await;
    assert_fails(hasty.locate(&job.shuffle, 30, 0, 7).await, ErrorKind::OutputLost, &[]);
}

#[tokio::test]
async fn clean_up_gets_past_a_dead_root_and_can_be_repeated() {
    let (server, folder, settings) = two_roots();
    let job = patient_job(settings);
    try_join_all((0..30).map(|map| job.write(map, 100))).await.unwrap();
    server.fault("status=502");
    let outcome = in_time(job.tracker.delete_all()).await;
    assert_fails(outcome, ErrorKind::Unavailable, &["s3://shuffle/root", "502"]);
    assert_eq!((leaves(folder.path()), server.keys().is_empty()), (vec![], false));
    server.clear_faults();
    job.tracker.delete_all().await.unwrap();
    assert_eq!(server.keys(), [""; 0]);
}

#[tokio::test]
async fn a_check_lets_a_root_be_down_but_not_wrong() {
    let (server, _folder, settings) = two_roots();
    let job = Job::new(settings, &[("retry.timeout", "0")]);
    server.fault("status=502 count=1");
    job.client.check().await.unwrap();
    assert_eq!(job.counter("roots.down"), 1);
    server.fault("status=403:AccessDenied");
    assert_fails(job.client.check().await, ErrorKind::AccessDenied, &["s3://shuffle/root"]);
}

#[tokio::test]
async fn with_every_root_down_a_write_waits_and_then_succeeds() {
    let server = Server::start();
    let job =
        patient_job(changed(server.settings(), &[("root", "s3://shuffle/a, s3://shuffle/b")]));
    server.fault("status=502");
    let mut writes = Box::pin(try_join_all((0..8).map(|map| job.write(map, 100))));
    while job.counter("roots.down") < 2 {
        assert!(tokio::time::timeout(Duration::from_millis(20), &mut writes).await.is_err());
    }
    server.clear_faults();
    in_time(writes).await.unwrap();
    job.assert_intact(0..8, 100).await;
}
