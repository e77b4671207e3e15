//! Throttling, and more callers than connections.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use futures::future::{join, join_all, try_join_all};

use dovetail_testing::wait::eventually;

use super::{Job, MIB, PARTITIONS, drain, expected};
use crate::support::s3::Server;

#[tokio::test]
async fn a_throttled_root_slows_no_other_and_recovers() {
    let server = Server::start();
    let changes = [("root", "s3://shuffle/busy, s3://shuffle/calm"), ("request.concurrency", "1")];
    let job = Job::new(server.settings(), &changes);
    try_join_all((0..40).map(|map| job.write(map, 100))).await.unwrap();
    let a_map_on = |root: &str| -> u32 {
        let key = server.keys().into_iter().find(|key| key.starts_with(root)).unwrap();
        key.rsplit('/').next().unwrap().split('-').next().unwrap().parse().unwrap()
    };
    let (busy, calm) = (a_map_on("busy"), a_map_on("calm"));
    let signatures = || -> Vec<_> {
        let gets = server.requests().into_iter().filter(|request| request.operation == "get");
        gets.filter(|get| get.key.starts_with("busy")).map(|get| get.signed_at).collect()
    };

    server.fault("slow-down key=busy/");
    let mut throttled = pin!(job.assert_intact(busy..busy + 1, 100));
    // A signature holds its time in seconds, so this ends only if each attempt gets a new one.
    let mut rounds = 0;
    while BTreeSet::from_iter(signatures()).len() < 3 {
        assert!(tokio::time::timeout(Duration::from_millis(100), &mut throttled).await.is_err());
        job.assert_intact(calm..calm + 1, 100).await;
        rounds += 1;
        assert!(rounds < 600, "the retries reuse their signature");
    }
    assert!(signatures().len() < 15, "the retries do not back off");
    server.clear_faults();
    throttled.await;
    assert_eq!(job.counter("requests.retried"), server.count("faulted"));
}

#[tokio::test]
async fn requests_in_flight_stay_within_the_limit() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[("request.concurrency", "4")]);
    server.fault("hold count=4");
    let release = async {
        eventually("requests are held", async || server.count("held") >= 4).await;
        server.release();
    };
    join(try_join_all((0..40).map(|map| job.write(map, 1000))), release).await.0.unwrap();
    server.fault("delay=5");
    join_all((0..4).map(|_| job.assert_intact(0..40, 1000))).await;
    assert_eq!(server.count("peak-in-flight"), 4);
}

#[tokio::test]
async fn writers_advance_while_every_read_is_stuck() {
    let server = Server::start();
    let changes = [("request.concurrency", "4"), ("request.timeout", "1h")];
    let job = Job::new(server.settings(), &changes);
    try_join_all((0..20).map(|map| job.write(map, 1000))).await.unwrap();
    server.fault("hold on=get");
    let write = async {
        eventually("requests are held", async || server.count("held") >= 3).await;
        job.write(20, 17 * MIB).await.unwrap();
        server.clear_faults();
    };
    let both = join(job.assert_intact(0..20, 1000), write);
    tokio::time::timeout(Duration::from_secs(120), both).await.expect("the writer is stuck");
}

#[tokio::test]
async fn many_readers_and_writers_share_four_connections() {
    // Each map has a block for each partition, so each reader has 500 blocks.
    const MAPS: u32 = 500 / PARTITIONS;
    let server = Server::start();
    let job = Job::new(server.settings(), &[("request.concurrency", "4")]);
    try_join_all((0..MAPS).map(|map| job.write(map, 400))).await.unwrap();
    let wanted = expected(0..MAPS, 400);
    let read = async |number: u32| {
        let mut reader = job.reader(0..MAPS, 0..PARTITIONS);
        if number.is_multiple_of(2) {
            assert!(reader.next().await.unwrap().is_some());
        } else {
            assert!(drain(reader).await.unwrap() == wanted);
        }
    };
    let writes = try_join_all((MAPS..MAPS + 4).map(|map| job.write(map, MIB)));
    let all = join(join_all((0..32).map(read)), writes);
    tokio::time::timeout(Duration::from_secs(300), all).await.expect("deadlock").1.unwrap();
    server.wait_until(|server| server.count("in-flight") + job.counter("memory.used") == 0);
    job.assert_intact(MAPS..MAPS + 4, MIB).await;
}

#[tokio::test]
async fn a_dropped_reader_gives_up_its_connections() {
    let server = Server::start();
    let changes = [("request.concurrency", "1"), ("request.timeout", "1h")];
    let job = Job::new(server.settings(), &changes);
    try_join_all((0..5).map(|map| job.write(map, 1000))).await.unwrap();
    server.fault("hold on=get count=1");
    let mut reader = job.reader(0..5, 0..PARTITIONS);
    while server.count("held") == 0 {
        assert!(tokio::time::timeout(Duration::from_millis(5), reader.next()).await.is_err());
    }
    drop(reader);
    server.wait_until(|server| server.count("in-flight") + job.counter("memory.used") == 0);
    job.assert_intact(0..5, 1000).await;
}

#[tokio::test]
async fn concurrency_falls_to_what_the_store_takes_and_rises_again() {
    const MAPS: u32 = 60;
    let server = Server::start();
    let job = Job::new(server.settings(), &[("request.concurrency", "32")]);
    try_join_all((0..MAPS).map(|map| job.write(map, 100))).await.unwrap();
    let read = async |rounds: u64| {
        let before = job.counter("requests.throttled");
        for _ in 0..rounds {
            job.assert_intact(0..MAPS, 100).await;
        }
        job.counter("requests.throttled") - before
    };

    server.fault("capacity=4");
    server.fault("delay=20");
    assert!(read(1).await > 0);
    let refused = read(2).await;
    assert!(refused < 2 * u64::from(MAPS), "{refused} requests were refused");
    assert_eq!(job.counter("requests.throttled"), job.counter("requests.retried"));

    server.clear_faults();
    read(5).await;
    server.fault("hold");
    let _reader = {
        let mut reader = job.reader(0..MAPS, 0..PARTITIONS);
        assert!(tokio::time::timeout(Duration::from_millis(5), reader.next()).await.is_err());
        reader
    };
    server.wait_until(|server| server.count("held") == 24);
}

#[tokio::test]
async fn a_store_that_throttles_everything_is_left_one_read_at_a_time() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[("retry.timeout", "1h")]);
    try_join_all((0..60).map(|map| job.write(map, 100))).await.unwrap();
    server.fault("slow-down count=300");
    server.fault("hold skip=300");
    let mut read = pin!(job.assert_intact(0..60, 100));
    // The five halvings take under 300 answers, with those that were already on their way.
    while server.count("held") == 0 {
        assert!(tokio::time::timeout(Duration::from_millis(20), &mut read).await.is_err());
    }
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert_eq!(server.count("held"), 1);
    server.clear_faults();
    read.await;
}

#[tokio::test]
async fn a_job_survives_when_one_request_in_ten_is_spoilt() {
    let server = Server::start();
    let job = Job::new(server.settings(), &[("request.racing", "true")]);
    for fault in ["slow-down", "drop-reply", "cut=50 on=get,list", "flip", "flip-request"] {
        server.fault(&format!("{fault} percent=3"));
    }
    job.client.check().await.unwrap();
    try_join_all((0..100).map(|map| job.write(map, 2000))).await.unwrap();
    job.assert_intact(0..100, 2000).await;
    job.tracker.delete_all().await.unwrap();
    assert_eq!(server.keys(), [""; 0]);
    assert!(server.count("faulted") >= 10, "{}", server.count("faulted"));
}
