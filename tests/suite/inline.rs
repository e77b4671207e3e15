//! Small outputs that travel in their locations.

use std::fs;

use dovetail::{ErrorKind, Location, Plan, Tracker, WriterOptions};
use dovetail_testing::golden::{self, inline};
use dovetail_testing::s3::Server;

use crate::support::job::*;

fn anything() -> WriterOptions {
    WriterOptions::default().inline(usize::MAX)
}

/// Registers each location after a trip through its bytes, and says which are inline.
fn run_maps(job: &Job, options: &WriterOptions, inputs: &[Input]) -> Vec<bool> {
    let shuffle = job.shuffle(inputs.len() as u32, 10);
    let run = |(map, input)| {
        let commit = write(&job.client, &shuffle, map, 0, options.clone(), input);
        let location = Location::from_bytes(&commit.location.to_bytes()).unwrap();
        assert!(location == commit.location && job.tracker.register(&location, b"").unwrap());
        location.is_inline()
    };
    (0..).zip(inputs).map(run).collect()
}

fn small_empty_and_large() -> [Input; 3] {
    [random_input(1, 100, 0..200, 10), Vec::new(), random_input(2, 500, 100..200, 10)]
}

#[test]
fn only_a_writer_that_asks_inlines_and_only_within_both_sizes() {
    let inputs = small_empty_and_large();
    for (settings, options, inlined) in [
        (None, anything(), [true, true, false]),
        (Some(("encryption.key", KEY)), anything(), [true, true, false]),
        (Some(("inline.size", "1m")), anything(), [true; 3]),
        (Some(("inline.size", "0")), anything(), [false; 3]),
        (None, WriterOptions::default().inline(1000), [false, true, false]),
        (None, WriterOptions::default(), [false; 3]),
    ] {
        let job = Job::new(settings.as_slice());
        assert_eq!(run_maps(&job, &options, &inputs), inlined);
        assert_eq!(files(job.root.path()).len(), inlined.iter().filter(|it| !**it).count());
        assert!(job.read(0..10).unwrap() == expected(&inputs, 0..10));
        assert!(block_on(job.tracker.verify(0)).unwrap().is_empty());
    }
}

#[test]
fn plans_hold_only_their_own_partitions_however_they_are_cut_and_joined() {
    let (job, inputs) = (Job::new(&[]), &small_empty_and_large()[..2]);
    run_maps(&job, &anything(), inputs);
    assert!(job.plan(3..4).to_bytes().len() * 4 < job.plan(0..10).to_bytes().len());
    let pieces = block_on(job.client.split(&job.plan(2..9), 1500)).unwrap();
    assert!(pieces.len() > 3);
    let sent = pieces.iter().rev().map(|piece| Plan::from_bytes(&piece.to_bytes()).unwrap());
    assert!(read(&job.client, &sent.collect::<Vec<_>>()).unwrap() == expected(inputs, 2..9));
    let counters = job.client.counters();
    assert_eq!(counters["requests.get"] + counters["requests.put"], 0);
    assert_eq!(Some(counters["bytes.inline"]), job.plan(2..9).stored_bytes());
}

#[test]
fn a_block_that_was_damaged_before_its_plan_was_sealed_is_an_error() {
    let job = Job::new(&[]);
    run_maps(&job, &anything(), &small_empty_and_large()[..1]);
    let mut bytes = job.plan(0..10).to_bytes();
    let (middle, end) = (bytes.len() / 2, bytes.len() - 4);
    bytes[middle] ^= 1;
    let checksum = crc32c::crc32c(&bytes[..end]);
    bytes[end..].copy_from_slice(&checksum.to_le_bytes());
    let error = read(&job.client, &[Plan::from_bytes(&bytes).unwrap()]).unwrap_err();
    assert_eq!((error.kind(), error.output().unwrap().map), (ErrorKind::OutputCorrupt, 0));
}

#[test]
fn a_small_object_is_located_whole_unless_it_arrives_damaged() {
    let (server, inputs) = (Server::start(), small_empty_and_large());
    let client = golden::client(&server, &[]);
    let tracker = Tracker::new(&client, "test").unwrap();
    let shuffle = tracker.register_shuffle(0, 3, 10).unwrap();
    let locate = |map| block_on(client.locate_inline(&shuffle, map, 0, 7, usize::MAX)).unwrap();
    for (map, input) in (0..).zip(&inputs) {
        write(&client, &shuffle, map, 0, WriterOptions::default().nonce(7), input);
        tracker.register(&locate(map), b"").unwrap();
    }
    let output = read(&client, &[tracker.plan(0, 0..3, 0..10).unwrap()]).unwrap();
    assert!(output == expected(&inputs, 0..10));
    assert_eq!(server.count("get"), 3 + 1);
    server.fault("flip count=1");
    assert!(!locate(0).is_inline() && locate(0).is_inline());
}

#[test]
fn a_saved_snapshot_keeps_its_inline_outputs_and_its_name() {
    let (job, inputs) = (Job::new(&[]), &small_empty_and_large()[..2]);
    run_maps(&job, &anything(), inputs);
    block_on(job.tracker.save("last")).unwrap();
    let other = Tracker::new(&job.client, "other").unwrap();
    assert!(block_on(other.save("last")).unwrap_err().to_string().contains("outputs inside"));

    let new_root = tempfile::tempdir().unwrap();
    let old_root = [("draining-root", job.root.path().to_str().unwrap())];
    let moving = client_on(new_root.path(), &old_root);
    let loaded = block_on(Tracker::load(&moving, "last")).unwrap().unwrap();
    block_on(loaded.relocate()).unwrap();
    let plan = loaded.plan(0, 0..2, 0..10).unwrap();
    assert!(read(&client_on(new_root.path(), &[]), &[plan]).unwrap() == expected(inputs, 0..10));
}

#[test]
fn the_golden_locations_plans_and_snapshots_open() {
    for (name, settings) in inline::VARIANTS {
        let client = golden::client(&Server::start(), settings);
        let file = |file: &str| fs::read(golden::folder(1, name).join(file)).unwrap();
        let plan = Plan::from_bytes(&file("plan")).unwrap();
        assert_eq!(plan.to_bytes(), file("plan"));
        assert!(read(&client, &[plan]).unwrap() == expected(&inline::inputs(), 1..3));
        let tracker = Tracker::restore(&client, &file("snapshot")).unwrap();
        let location = tracker.output(0, 2).unwrap().unwrap().location;
        assert_eq!(location.to_bytes(), file("location-2"));
        let output = read(&client, &[tracker.plan(0, 0..3, 0..4).unwrap()]).unwrap();
        assert!(output == expected(&inline::inputs(), 0..4));
    }
}
