//! Uploads that go on after their commits, and the copies that they leave.

use std::pin::pin;

use dovetail::{Client, Commit, ErrorKind, PeerRequest, Shuffle, Tracker, WriterOptions};
use dovetail_testing::golden;
use dovetail_testing::s3::{BUCKET, Server};
use futures::future::{Either, select};

use crate::support::disks::with_small_disks;
use crate::support::job::*;

const PARTITIONS: u32 = 8;

struct Stage {
    server: Server,
    client: Client,
    tracker: Tracker,
    shuffle: Shuffle,
    inputs: Vec<Input>,
}

impl Stage {
    /// Each map has so many records of about 1,000 bytes.
    fn new(settings: &[(&str, &str)], records: &[usize]) -> Self {
        let server = Server::start();
        let client = golden::client(&server, settings);
        let tracker = Tracker::new(&client, "test").unwrap();
        let shuffle = tracker.register_shuffle(0, records.len() as u32, PARTITIONS).unwrap();
        let input = |(seed, &count)| random_input(seed, count, 900..1100, PARTITIONS);
        Self { server, client, tracker, shuffle, inputs: (0..).zip(records).map(input).collect() }
    }

    fn commit(&self, map: u32) -> Commit {
        let options = WriterOptions::default().upload_behind(true);
        let commit =
            write(&self.client, &self.shuffle, map, 0, options, &self.inputs[map as usize]);
        self.tracker.register(&commit.location, b"").unwrap();
        commit
    }

    fn uploaded(settings: &[(&str, &str)], records: &[usize]) -> Self {
        let stage = Self::new(settings, records);
        for map in 0..records.len() as u32 {
            block_on(stage.commit(map).upload.unwrap().wait()).unwrap();
        }
        stage
    }

    /// Reads it all, and returns the store's requests and the maps whose copies were missed.
    fn read(&self, client: &Client, mut carry: impl FnMut(PeerRequest)) -> (u64, Vec<u32>) {
        let (maps, before) = (0..self.inputs.len() as u32, self.server.count("get"));
        let plan = self.tracker.plan(0, maps.clone(), 0..PARTITIONS).unwrap();
        let mut reader = client.reader_with_peers(&plan, maps.map(|map| (map, 5))).unwrap();
        let mut output = Output::new();
        loop {
            match block_on(select(pin!(reader.next()), pin!(client.next_peer_request()))) {
                Either::Right((request, _)) => carry(request),
                Either::Left((records, _)) => {
                    let Some(records) = records.unwrap() else { break };
                    let key = (records.source().map, records.partition());
                    output.entry(key).or_default().extend(records.iter().map(<[u8]>::to_vec));
                }
            }
        }
        assert!(output == expected(&self.inputs, 0..PARTITIONS));
        (self.server.count("get") - before, reader.missed_copies())
    }

    fn serve(&self, request: PeerRequest) {
        assert_eq!(request.peer(), 5);
        let reply = self.client.serve_peer(request.message()).unwrap();
        request.answer(reply);
    }

    fn other_client(&self) -> Client {
        golden::client(&self.server, &[])
    }
}

#[test]
fn a_commit_waits_for_no_store_and_its_client_then_reads_the_copy() {
    let stage = Stage::new(&[], &[100]);
    stage.server.fault("hold-request on=put");
    let upload = stage.commit(0).upload.unwrap();
    stage.server.wait_until(|server| server.count("held") == 1);
    assert!(upload.keeps_copy() && stage.server.keys().is_empty());
    stage.server.clear_faults();
    block_on(upload.wait()).unwrap();
    assert_eq!(stage.read(&stage.client, drop), (0, vec![]));
    assert_eq!(stage.read(&stage.other_client(), drop), (1, vec![]));
    stage.client.drop_copies(&stage.shuffle).unwrap();
    assert_eq!(stage.client.counters()["cache.used"], 0);
}

#[test]
fn outputs_with_runs_spills_and_parts_stay_in_the_budget_with_a_cache_of_any_size() {
    for (size, gets) in [("1g", false), ("20m", true), ("0", true)] {
        let stage = Stage::uploaded(&[("memory", "32m"), ("cache.size", size)], &[50_000]);
        assert_eq!(stage.server.count("complete"), 1);
        assert_eq!(stage.read(&stage.client, drop).0 > 0, gets);
        assert!(stage.client.counters()["memory.peak"] <= 32 << 20);
        assert!(stage.read(&stage.other_client(), drop).0 > 0);
    }
}

#[test]
fn an_upload_that_fails_or_is_cancelled_leaves_no_object_and_no_copy() {
    let stage = Stage::new(&[], &[100, 100, 20_000]);
    stage.server.fault("status=403 on=put count=1");
    let error = block_on(stage.commit(0).upload.unwrap().wait()).unwrap_err();
    assert!(error.kind() == ErrorKind::AccessDenied && error.to_string().contains("map 0"));
    for map in [1, 2] {
        stage.server.fault("hold on=put,complete");
        let upload = stage.commit(map).upload.unwrap();
        stage.server.wait_until(|server| server.count("held") == 1);
        upload.cancel();
        stage.server.clear_faults();
        assert_eq!(block_on(upload.wait()).unwrap_err().kind(), ErrorKind::Cancelled);
    }
    assert!(stage.server.keys().is_empty() && stage.server.open_uploads().is_empty());
    assert_eq!(stage.client.counters()["cache.used"], 0);
}

#[test]
fn a_commit_waits_once_too_many_uploads_are_behind() {
    let stage = Stage::new(&[("request.concurrency", "128")], &[1; 65]);
    stage.server.fault("hold on=put");
    (0..64).for_each(|map| drop(stage.commit(map)));
    std::thread::scope(|scope| {
        let last = scope.spawn(|| stage.commit(64));
        stage.server.wait_until(|server| server.count("held") == 64);
        assert!(!last.is_finished());
        stage.server.clear_faults();
    });
}

#[test]
fn with_no_usable_disk_or_on_a_fast_folder_a_commit_is_durable() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let stage = Stage::new(&[("spill.dir", file.path().to_str().unwrap())], &[100]);
    assert!(stage.commit(0).upload.is_none());
    assert_eq!(stage.read(&stage.client, drop).0, 1);
    for (latency, is_behind) in [("0", false), ("5ms", true)] {
        let job = Job::new(&[("cost.latency", latency)]);
        let options = WriterOptions::default().upload_behind(true);
        let commit = write(&job.client, &job.shuffle(1, 2), 0, 0, options, &rows(10, 2));
        assert_eq!(commit.upload.map(|it| block_on(it.wait()).unwrap()).is_some(), is_behind);
    }
}

#[test]
fn copies_take_a_part_of_a_small_disk_and_leave_when_it_fills() {
    with_small_disks(40, |[disk, ..]| {
        let stage = Stage::new(&[("spill.dir", &disk), ("compression", "none")], &[1000; 22]);
        let used = || stage.client.counters()["cache.used"];
        (0..20).for_each(|map| block_on(stage.commit(map).upload.unwrap().wait()).unwrap());
        // A quarter of nine tenths.
        assert!((7 << 20..=9 << 20).contains(&used()), "{}", used());

        std::fs::write(format!("{disk}/filler"), vec![1; 30 << 20]).unwrap();
        block_on(stage.commit(20).upload.unwrap().wait()).unwrap();
        assert!(used() <= 3 << 19, "{}", used());

        // Now less than a tenth is free, even without the copies.
        std::fs::write(format!("{disk}/more"), vec![1; 7 << 20]).unwrap();
        assert!(stage.commit(21).upload.is_none());
        assert_eq!(used(), 0);
        stage.read(&stage.client, drop);
    });
}

#[test]
fn with_several_roots_a_map_avoids_a_broken_one_and_still_keeps_its_copy() {
    let server = Server::start();
    server.fault("status=403 on=put key=broken");
    let roots = format!("s3://{BUCKET}/broken,s3://{BUCKET}/good");
    let mut settings = server.settings();
    settings.retain(|(name, _)| name != "root");
    settings.push(("root".into(), roots));
    for map in 0..16 {
        let client = Client::new(settings.clone()).unwrap();
        let shuffle = Tracker::new(&client, "test").unwrap().register_shuffle(0, 16, 2).unwrap();
        let options = WriterOptions::default().upload_behind(true);
        let upload = write(&client, &shuffle, map, 0, options, &rows(10, 2)).upload.unwrap();
        block_on(upload.wait()).unwrap();
        assert!(client.counters()["cache.used"] > 0);
    }
    assert!(server.keys().len() == 16 && server.count("put") > 16);
}

#[test]
fn one_request_to_a_peer_covers_all_its_maps() {
    let stage = Stage::uploaded(&[], &[5; 100]);
    let reader = stage.other_client();
    assert_eq!(stage.read(&reader, |request| stage.serve(request)), (0, vec![]));
    assert_eq!(reader.counters()["peers.requests"], 1);
}

#[test]
fn the_copies_used_longest_ago_make_room_and_readers_learn_which() {
    let stage = Stage::uploaded(&[("cache.size", "250k")], &[100; 4]);
    assert!((200_000..=250 << 10).contains(&stage.client.counters()["cache.used"]));
    assert_eq!(stage.read(&stage.other_client(), |request| stage.serve(request)), (2, vec![0, 1]));
}

#[test]
fn whatever_a_peer_answers_the_records_are_right() {
    let stage = Stage::uploaded(&[], &[100; 3]);
    let spoilers: [fn(&mut Vec<u8>); 5] = [
        |reply| reply[150_000] ^= 1,
        |reply| reply.clear(),
        |reply| reply.truncate(1000),
        |reply| reply.push(1),
        |reply| reply.fill(1),
    ];
    for spoil in spoilers {
        let (gets, _) = stage.read(&stage.other_client(), |request| {
            let mut reply = stage.client.serve_peer(request.message()).unwrap();
            spoil(&mut reply);
            request.answer(reply);
        });
        assert!(gets > 0);
    }
    let refusal = stage.client.serve_peer(b"no request").unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidArgument);
}
