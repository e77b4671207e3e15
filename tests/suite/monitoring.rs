//! Counters, metered clients and log lines.

use std::collections::BTreeSet;
use std::process::Command;

use dovetail::{Client, Tracker, WriterOptions};
use parking_lot::Mutex;

use crate::support::job::{self, Job, block_on, random_input};
use crate::support::s3::{ACCESS_KEY, SECRET_KEY, Server};

fn client_of(server: &Server, changes: &[(&str, &str)]) -> Client {
    let mut settings = server.settings();
    settings.retain(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    settings.extend(changes.iter().map(|&(name, value)| (name.into(), value.into())));
    Client::new(settings).unwrap()
}

#[test]
fn the_manual_lists_exactly_the_counters() {
    let page = include_str!("../../docs/monitoring.md");
    let section = page.split("\n## ").find(|section| section.starts_with("Counters")).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let counters = Job::new(&[]).client.counters();
    assert_eq!(rows.collect::<BTreeSet<_>>(), counters.into_keys().collect());
}

/// Writes, aborts, merges and reads side by side, each kind through a metered client of its own.
fn assert_meters_add_up(client: &Client) -> [Client; 3] {
    let stages @ [writing, merging, reading] = &[(); 3].map(|()| client.metered());
    let tracker = Tracker::new(client, "test").unwrap();
    let shuffle = tracker.register_shuffle(0, 4, 8).unwrap();
    let inputs =
        [40, 40, 40, 24_000].map(|records| random_input(records as u64, records, 1000..1001, 8));
    let write = |map: u32| {
        let input = &inputs[map as usize];
        let commit = job::write(writing, &shuffle, map, 0, WriterOptions::default(), input);
        tracker.register(&commit.location, b"").unwrap();
        commit.location
    };
    let small = [0, 1, 2].map(write);
    std::thread::scope(|threads| {
        threads.spawn(|| write(3));
        tracker.register_pack(&block_on(merging.merge(&small, 0..8)).unwrap()).unwrap();
        job::read(reading, &[tracker.plan(0, 0..3, 0..8).unwrap()]).unwrap();
    });
    let mut loser = writing.writer(&shuffle, 3, 1, WriterOptions::default()).unwrap();
    inputs[3].iter().for_each(|(to, record)| block_on(loser.write(*to, record)).unwrap());
    block_on(loser.abort());
    let all = job::read(reading, &[tracker.plan(0, 0..4, 0..8).unwrap()]).unwrap();
    assert!(all == job::expected(&inputs, 0..8));

    for (name, total) in client.counters() {
        if !name.starts_with("memory.") {
            let sum: u64 = stages.iter().map(|stage| stage.counters()[name]).sum();
            assert_eq!(sum, total, "{name}");
        }
    }
    let of_each = |name| stages.each_ref().map(|stage| stage.counters()[name]);
    assert_eq!(of_each("bytes.uncompressed"), [24_120_000, 0, 0]);
    assert_eq!(of_each("packs.written"), [0, 1, 0]);
    assert_eq!(of_each("packs.read"), [0, 0, 2]);
    assert_eq!(of_each("requests.get").map(|gets| gets > 0), [false, true, true]);
    assert_eq!(of_each("requests.put").map(|puts| puts > 0), [true, true, false]);
    stages.clone()
}

#[test]
fn metered_clients_share_out_all_that_a_folder_is_asked_and_it_costs_nothing() {
    let job = Job::new(&[("memory", "32MB")]);
    assert_meters_add_up(&job.client);
    assert_eq!(job.client.counters()["cost.nanodollars"], 0);
}

#[test]
fn metered_clients_share_out_the_requests_that_a_server_sees_and_their_price() {
    let server = Server::start();
    server.fault("slow-down on=get count=2");
    let prices = [("cost.get", "0.001"), ("cost.put", "2")];
    let client =
        client_of(&server, &[("memory", "32MB"), ("request.racing", "off"), prices[0], prices[1]]);
    let [_, merging, _] = assert_meters_add_up(&client);

    let counters = client.counters();
    let [gets, puts] = ["requests.get", "requests.put"].map(|name| counters[name]);
    assert_eq!(gets, server.count("get"));
    assert!(server.count("part") > 1 && puts >= server.count("put") + server.count("part"));
    assert_eq!(counters["cost.nanodollars"], gets * 1000 + puts * 2_000_000);
    assert_eq!(merging.counters()["requests.throttled"], 2);
}

#[test]
fn compression_is_counted_at_the_commit() {
    let job = Job::new(&[]);
    let commit = job.run_map(&job.shuffle(1, 1), 0, &vec![(0, vec![7; 100]); 1000]);
    let counters = job.client.counters();
    assert_eq!(counters["bytes.uncompressed"], 100_000);
    assert_eq!(counters["bytes.compressed"], commit.sizes[0].stored_bytes);
    assert!(counters["bytes.compressed"] < 10_000);
}

struct Lines(Mutex<Vec<String>>);

impl log::Log for Lines {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        if record.target() == "dovetail" {
            self.0.lock().push(format!("{} {}", record.level(), record.args()));
        }
    }

    fn flush(&self) {}
}

#[test]
fn troubles_are_logged_briefly_and_without_secrets() {
    // A logger, and the allowance of lines, belong to a whole process.
    const ALONE: &str = "DOVETAIL_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let name = "monitoring::troubles_are_logged_briefly_and_without_secrets";
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.args(["--exact", name]).env(ALONE, "1").output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(output.status.success() && text.contains("1 passed"), "{text}");
    }
    static LINES: Lines = Lines(Mutex::new(Vec::new()));
    log::set_logger(&LINES).unwrap();
    log::set_max_level(log::LevelFilter::Info);
    let start = std::time::Instant::now();
    let server = Server::start();
    let client = client_of(&server, &[("retry.timeout", "3s")]);
    let tracker = Tracker::new(&client, "test").unwrap();
    let shuffle = tracker.register_shuffle(0, 100, 1).unwrap();
    let commit = async |map| {
        let mut writer = client.writer(&shuffle, map, 0, WriterOptions::default())?;
        writer.write(0, b"record").await?;
        writer.commit().await
    };

    server.fault("status=500");
    let outage = block_on(futures::future::join_all((0..40).map(commit)));
    assert!(outage.iter().all(Result::is_err));
    server.clear_faults();
    let locations = [0, 1].map(|map| block_on(commit(map)).unwrap().location);
    server.fault("slow-down count=1");
    server.fault("status=403:AccessDenied on=put,delete,bulk-delete");
    block_on(client.merge(&locations, 0..1)).unwrap_err();
    block_on(tracker.delete_all()).unwrap_err();

    let (lines, counters) = (LINES.0.lock(), client.counters());
    let count = |words: &str| lines.iter().filter(|line| line.starts_with(words)).count() as u64;
    let allowance = 1..=5 + start.elapsed().as_secs() / 10;
    assert!(counters["requests.retried"] >= 40);
    for words in [
        "INFO a Put request to s3://shuffle/root failed",
        "WARN an aborted upload of",
        "WARN the root s3://shuffle/root is down",
        "INFO the root s3://shuffle/root is up again",
        "WARN s3://shuffle/root is throttling",
        "WARN a merge of shuffle 0 failed",
        "WARN a clean-up may have left objects behind",
    ] {
        assert!(allowance.contains(&count(words)), "{words}: {lines:#?}");
    }
    assert_eq!([counters["merges.failed"], counters["deletes.failed"]], [1, 1]);
    assert!(lines.iter().all(|line| !line.contains(SECRET_KEY) && !line.contains(ACCESS_KEY)));
}
