//! A read that stalls is overtaken by a second request, if enough reads have earned one.

use std::time::Duration;

use futures::future::try_join_all;

use super::{Job, PARTITIONS, drain, expected};
use crate::support::s3::Server;

const MAPS: u32 = 50;
const BYTES: usize = 3000;

/// A job that has earned four rivals, and in which only a rival can end a stall.
async fn warmed_up(racing: &str) -> (Server, Job) {
    let server = Server::start();
    let job = Job::new(server.settings(), &[("request.racing", racing), ("request.timeout", "1h")]);
    try_join_all((0..MAPS).map(|map| job.write(map, BYTES))).await.unwrap();
    // On a busy machine, some are spent as they are earned.
    while job.counter("requests.get") < 100 + 26 * job.counter("requests.raced") {
        job.assert_intact(0..MAPS, BYTES).await;
    }
    server.wait_until(|server| server.count("in-flight") == 0);
    (server, job)
}

async fn assert_overtakes(job: &Job) {
    let read = tokio::time::timeout(Duration::from_secs(120), job.assert_intact(0..1, BYTES));
    read.await.expect("the read is still stalled");
    assert_eq!(job.counter("requests.retried"), 0);
}

#[tokio::test]
async fn a_reply_that_never_starts_is_overtaken_even_if_its_rival_stalls_too() {
    let (server, job) = warmed_up("true").await;
    let before = job.counter("requests.raced");
    server.fault("hold on=get count=2");
    assert_overtakes(&job).await;
    assert_eq!(job.counter("requests.raced") - before, 2);
    server.wait_until(|server| server.count("in-flight") + job.counter("memory.used") == 0);
}

#[tokio::test]
async fn a_rival_goes_on_where_the_body_stalled_and_needs_no_memory() {
    let (server, job) = warmed_up("true").await;
    let peak = job.counter("memory.peak");
    // A rival that left before the first bytes came starts from the beginning, so try until not.
    let has_resumed = || {
        let mut ranges = server.requests().into_iter().filter_map(|request| request.range);
        ranges.any(|range| range.starts_with("bytes=1234-"))
    };
    for _ in 0..20 {
        server.fault("stall=1234 count=1");
        assert_overtakes(&job).await;
        if has_resumed() {
            return assert_eq!(job.counter("memory.peak"), peak);
        }
        job.assert_intact(0..MAPS, BYTES).await;
    }
    panic!("no rival began in the middle");
}

#[tokio::test]
async fn a_rival_that_fails_leaves_the_first_request_running() {
    let (server, job) = warmed_up("true").await;
    server.fault("hold on=get count=1");
    server.fault("status=500 on=get skip=1 count=2");
    let mut read = Box::pin(drain(job.reader(0..1, 0..PARTITIONS)));
    while server.count("faulted") < 3 {
        assert!(tokio::time::timeout(Duration::from_millis(5), &mut read).await.is_err());
    }
    server.release();
    assert!(read.await.unwrap() == expected(0..1, BYTES));
    assert_eq!(job.counter("requests.retried"), 0);
}

#[tokio::test]
async fn when_every_read_stalls_few_are_raced_and_none_if_it_is_off() {
    for racing in ["true", "false"] {
        let (server, job) = warmed_up(racing).await;
        server.fault("hold on=get");
        let mut read = Box::pin(job.assert_intact(0..MAPS, BYTES));
        while racing == "true" && job.counter("requests.raced") < 4 {
            assert!(tokio::time::timeout(Duration::from_millis(5), &mut read).await.is_err());
        }
        assert!(tokio::time::timeout(Duration::from_millis(700), &mut read).await.is_err());
        server.clear_faults();
        read.await;
        let raced = job.counter("requests.raced");
        let allowed = if racing == "true" { (job.counter("requests.get") - raced) / 25 } else { 0 };
        assert!(raced <= allowed, "{raced} rivals");
    }
}
