//! Tasks are traced through the API, and replayed by the command.

mod faults;
mod golden;
mod secrets;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use dovetail::{Client, ErrorKind, Tracker, WriterOptions};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cli::{dovetail, interrupted_while_held};
use crate::support::job::*;
use crate::support::s3::Server;

struct Ran {
    code: i32,
    text: String,
}

fn replay(root: &Path, arguments: &[&str]) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dovetail"));
    command.env_remove("DOVETAIL_SETTINGS_FILE").args(["replay", "--quiet"]);
    let output = command.args(arguments).arg(root).output().unwrap();
    let errors = if arguments.contains(&"--json") { Vec::new() } else { output.stderr };
    let text = String::from_utf8([output.stdout, errors].concat()).unwrap();
    Ran { code: output.status.code().unwrap(), text }
}

impl Ran {
    #[track_caller]
    fn says(&self, code: i32, words: &str) -> &Self {
        assert!(self.code == code && self.text.contains(words), "{}: {}", self.code, self.text);
        self
    }
}

/// The traces in the JSON of a command that must succeed.
#[track_caller]
fn traces(root: &Path, arguments: &[&str]) -> Vec<Value> {
    traces_with_code(root, arguments, 0)
}

#[track_caller]
fn traces_with_code(root: &Path, arguments: &[&str], code: i32) -> Vec<Value> {
    let ran = replay(root, &[arguments, &["--json"]].concat());
    assert_eq!(ran.code, code, "{}", ran.text);
    serde_json::from_str::<Value>(&ran.text).unwrap()["traces"].as_array().unwrap().clone()
}

/// One field of each trace, in sorted order.
fn column(traces: &[Value], pointer: &str) -> Vec<String> {
    let cell = |trace: &Value| trace.pointer(pointer).unwrap().to_string().replace('"', "");
    let mut cells: Vec<_> = traces.iter().map(cell).collect();
    cells.sort();
    cells
}

/// A job, and the folder of its traces.
fn traced(settings: &[(&str, &str)]) -> (Job, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let job = Job::new(&[&[("trace.root", folder.path().to_str().unwrap())], settings].concat());
    (job, folder)
}

#[test]
fn writers_and_readers_replay_after_their_shuffle_is_deleted() {
    let root = tempfile::tempdir().unwrap();
    let client =
        client_on(root.path(), &[("trace.root", root.path().to_str().unwrap()), ("memory", "2m")]);
    let job = Job { tracker: Tracker::new(&client, "test").unwrap(), client, root };
    let shuffle = job.shuffle(3, 5);
    let mut large = random_input(1, 300, 0..20_000, 5);
    large.insert(7, (2, random_input(2, 1, 2_500_000..2_500_001, 1).remove(0).1));
    let inputs = [large, rows(2000, 5), Vec::new()];
    let commits: Vec<_> =
        (0..).zip(&inputs).map(|(map, one)| job.run_map(&shuffle, map, one)).collect();
    let read = job.read(1..4).unwrap();
    assert_eq!(read, expected(&inputs, 1..4));
    block_on(job.tracker.delete_all()).unwrap();
    wait_for(&job.client, "traces.written", 4);
    let root = job.root.path();
    assert!(files(root).iter().all(|file| file.starts_with(root.join("traces"))));

    let all = traces(root, &["run"]);
    assert_eq!(column(&all, "/matches"), ["true"; 4]);
    assert_eq!(column(&all, "/outcome"), ["finished"; 4]);
    assert_eq!(column(&all, "/task"), ["0", "1", "1-3", "2"]);
    for trace in &all {
        let (original, again) = (&trace["original"], &trace["replays"][0]);
        assert_eq!(trace["settings"], json!({"memory": "2m"}));
        assert_eq!(again["compared_records"], original["records"]);
        assert_eq!(again["record_bytes"], original["record_bytes"]);
        if let Some(map) = trace["writer"]["map"].as_u64() {
            let sizes = commits[map as usize].sizes.iter();
            assert_eq!(original["records"], inputs[map as usize].len());
            assert_eq!(original["stored_bytes"], sizes.map(|size| size.stored_bytes).sum::<u64>());
        } else {
            assert_eq!(original["records"], read.values().map(Vec::len).sum::<usize>());
            assert_eq!(again["stored_bytes"], original["stored_bytes"]);
        }
    }
    replay(root, &["show", "--task", "3"]).says(0, "1 plan, 2 maps, 0 packs").says(0, "memory=2m");
    replay(root, &["run", "--task", "4"]).says(5, "no such trace");
    replay(root, &["list", "--task", "3.0"]).says(2, "--task is wrong");
}

#[test]
fn an_interrupted_replay_leaves_nothing_in_its_scratch_root() {
    let ((job, folder), server) = (traced(&[]), Server::start());
    job.run_map(&job.shuffle(1, 5), 0, &rows(2000, 5));
    wait_for(&job.client, "traces.written", 1);
    server.fault("hold on=get");
    let traces = folder.path().to_str().unwrap();
    let mut settings = server.settings();
    let scratch = settings.remove(settings.iter().position(|it| it.0 == "root").unwrap()).1;
    let command = dovetail(&settings, &["replay", "run", traces, "--scratch", &scratch]);
    assert!(interrupted_while_held(&server, command).contains("interrupted"));
    assert_eq!(server.keys(), [""; 0]);
}

#[test]
fn a_changed_setting_is_run_beside_the_recorded_ones() {
    let (job, folder) = traced(&[("compression", "zstd"), ("compression.level", "3")]);
    let options = WriterOptions::default().fixed_width(24);
    let commit = write(&job.client, &job.shuffle(1, 2), 0, 0, options, &rows(4000, 2));
    job.tracker.register(&commit.location, b"").unwrap();
    job.read(0..2).unwrap();
    wait_for(&job.client, "traces.written", 2);

    let scratch = tempfile::tempdir().unwrap();
    let sizes = |change: &[&str]| {
        let run = ["run", "--scratch", scratch.path().to_str().unwrap()];
        let all = traces(folder.path(), &[&run, change].concat());
        assert_eq!(column(&all, "/replays/0/stored_bytes"), column(&all, "/original/stored_bytes"));
        let sizes = column(&all, "/replays/1/stored_bytes");
        assert_eq!(sizes[0], sizes[1], "the reader's blocks are encoded as the writer's are");
        sizes[0].parse::<u64>().unwrap()
    };
    let original: u64 = commit.sizes.iter().map(|size| size.stored_bytes).sum();
    assert!(sizes(&["--set", "compression=none"]) >= 4000 * 24);
    assert!(
        sizes(&["--set", "compression=lz4"])
            < sizes(&["-s", "compression=lz4", "--fixed-width", "0"])
    );
    assert_eq!(sizes(&["--set", "memory=1g"]), original);
    assert!(files(scratch.path()).is_empty());
    replay(folder.path(), &["run", "-s", "compression=none"]).says(0, "With compression=none: ");
    replay(folder.path(), &["run", "-s", "compression=gzip"]).says(2, "`compression`");
}

#[test]
fn settings_choose_tasks_by_their_labels() {
    let tasks =
        [("q1", "3", "0"), ("q1", "3", "6"), ("q2", "4", "6"), ("", "3", "9"), ("", "", "")];
    for (settings, wanted) in [
        (&[("trace.stage", "3")][..], &["0", "1", "3"][..]),
        (&[("trace.stage", "3, 4"), ("trace.task", "5-8")], &["1", "2"]),
        (&[("trace.query", "q2,other")], &["2"]),
        (&[("trace.query", "q*"), ("trace.task", "all")], &["0", "1", "2"]),
        (&[("trace.task", "4")], &["4"]),
        (&[("trace.shuffle", "1")], &[]),
    ] {
        let (job, folder) = traced(settings);
        let shuffle = job.shuffle(5, 1);
        for (map, (query, stage, task)) in (0..).zip(tasks) {
            let client = job.client.labelled([("query", query), ("stage", stage), ("task", task)]);
            write(&client.unwrap(), &shuffle, map, 0, WriterOptions::default(), &rows(1, 1));
        }
        wait_for(&job.client, "traces.written", wanted.len() as u64);
        assert_eq!(
            column(&traces(folder.path(), &["list"]), "/writer/map"),
            wanted,
            "{settings:?}"
        );
    }
}

#[test]
fn a_setting_that_could_trace_nothing_is_refused() {
    for (settings, words) in [
        (&[("trace.stage", "3")][..], "`trace.stage` needs `trace.root`"),
        (&[("trace.root", "/a,/b")], "one root"),
        (&[("trace.root", "/a"), ("trace.task", "3.0")], "`trace.task` is wrong"),
        (&[("trace.root", "/a"), ("trace.task", "9-2")], "`trace.task` is wrong"),
        (&[("trace.root", "/a"), ("trace.query", "*_42")], "`trace.query` is wrong"),
        (&[("trace.root", "/a"), ("trace.key", "")], "`trace.key` is empty"),
        (&[("trace.root", "/a"), ("default.encryption.key", KEY)], "`trace.key` is missing"),
    ] {
        let error = Client::new([("root", "/r")].iter().chain(settings).copied()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn applications_with_the_same_ids_share_a_root_and_need_no_query_id() {
    let (job, folder) = traced(&[]);
    let same = [("stage", "1"), ("task", "0")];
    for (records, query) in [(1, Some("")), (2, None), (3, Some("q\n\u{1b}[2J"))] {
        let shuffle = Tracker::new(&job.client, "").unwrap().register_shuffle(0, 1, 1).unwrap();
        let client = job.client.labelled(same.into_iter().chain(query.map(|id| ("query", id))));
        write(&client.unwrap(), &shuffle, 0, 0, WriterOptions::default(), &rows(records, 1));
    }
    wait_for(&job.client, "traces.written", 3);
    let nameless = traces(folder.path(), &["run", "--query", "", "--stage", "1", "--task", "0"]);
    assert_eq!(column(&nameless, "/replays/0/compared_records"), ["1", "2"]);
    for trace in &nameless {
        for (option, field) in [("--application", "application"), ("--id", "id")] {
            let alone = traces(folder.path(), &["list", option, trace[field].as_str().unwrap()]);
            assert_eq!(column(&alone, "/url"), [trace["url"].as_str().unwrap()]);
        }
    }
    replay(folder.path(), &["list"]).says(0, r"q\n\u{1b}[2J");
}

#[test]
fn arrow_tasks_and_readers_of_packs_replay() {
    let (job, folder) = traced(&[]);
    let shuffle = job.shuffle(3, 2);
    let numbers: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..1000));
    let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
    let locations = (0..3).map(|map| {
        let options = WriterOptions::default();
        let mut writer =
            job.client.arrow_writer(&shuffle, map, 0, options, batch.schema()).unwrap();
        (0..2).for_each(|partition| block_on(writer.write(partition, &batch)).unwrap());
        let location = block_on(writer.commit()).unwrap().location;
        job.tracker.register(&location, b"").unwrap();
        location
    });
    let pack = block_on(job.client.merge(&locations.collect::<Vec<_>>(), 0..2)).unwrap();
    job.tracker.register_pack(&pack).unwrap();
    let mut reader = job.client.arrow_reader(&[job.plan(0..2)]).unwrap();
    while block_on(reader.next()).unwrap().is_some() {}
    assert_eq!(job.client.counters()["packs.read"], 1);
    wait_for(&job.client, "traces.written", 4);
    let all = traces(folder.path(), &["run"]);
    assert_eq!(column(&all, "/replays/0/compared_records"), ["2", "2", "2", "6"]);
}
