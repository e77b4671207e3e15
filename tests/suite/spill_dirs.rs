//! A full `spill.dir` gives way to the next, for all that use local disk.

use std::fs;

use dovetail::{ErrorKind, WriterOptions};

use crate::cli::json;
use crate::support::disks::with_small_disks;
use crate::support::job::*;

fn fill(disk: &str) {
    fs::write(format!("{disk}/filling"), vec![1; 1 << 20]).unwrap();
}

/// More than two of the disks hold, and less than three.
fn input(seed: u64) -> Input {
    random_input(seed, 1200, 2000..2001, 100)
}

fn short_of_memory(spill_dir: &str) -> Job {
    Job::new(&[("memory", "1m"), ("compression", "none"), ("spill.dir", spill_dir)])
}

#[test]
fn a_writer_passes_over_a_disk_that_is_full() {
    with_small_disks(1, |[full, ..]| {
        fill(&full);
        let roomy = tempfile::tempdir().unwrap();
        let job = short_of_memory(&format!("{full},{}", roomy.path().display()));
        // Each writer starts at a random folder.
        let (shuffle, inputs) = (job.shuffle(16, 100), Vec::from_iter((0..16).map(input)));
        for (map, input) in (0..).zip(&inputs) {
            assert!(job.run_map(&shuffle, map, input).spilled_bytes > 0);
        }
        assert!(job.read(0..100).unwrap() == expected(&inputs, 0..100));
    });
}

#[test]
fn a_spill_goes_on_from_disk_to_disk() {
    with_small_disks(1, |disks| {
        let (job, inputs) = (short_of_memory(&disks.join(",")), [input(1)]);
        assert!(job.run_map(&job.shuffle(1, 100), 0, &inputs[0]).spilled_bytes > 1 << 20);
        assert!(job.read(0..100).unwrap() == expected(&inputs, 0..100));
    });
}

#[test]
fn a_merge_goes_on_from_disk_to_disk() {
    with_small_disks(1, |disks| {
        let (job, inputs) = (Job::new(&[]), [input(1)]);
        let location = job.run_map(&job.shuffle(1, 100), 0, &inputs[0]).location;
        let merger =
            client_on(job.root.path(), &[("memory", "1m"), ("spill.dir", &disks.join(","))]);
        let pack = block_on(merger.merge(std::slice::from_ref(&location), 0..100)).unwrap();
        assert!(merger.counters()["bytes.spilled"] > 1 << 20);
        job.tracker.register_pack(&pack).unwrap();
        fs::remove_file(job.file_of(&location)).unwrap();
        assert!(job.read(0..100).unwrap() == expected(&inputs, 0..100));
    });
}

#[test]
fn a_trace_goes_on_from_disk_to_disk() {
    with_small_disks(1, |disks| {
        let traces = tempfile::tempdir().unwrap();
        let trace_root = traces.path().to_str().unwrap();
        let job = Job::new(&[("trace.root", trace_root), ("spill.dir", &disks.join(","))]);
        job.run_map(&job.shuffle(1, 100), 0, &input(1));
        wait_for(&job.client, "traces.written", 1);
        assert_eq!(job.client.counters()["traces.cut"], 0);
        let replayed = json(&vec![], &["replay", "run", trace_root], 0);
        assert_eq!(replayed["traces"][0]["matches"], true, "{replayed:#}");
    });
}

#[test]
fn when_every_disk_is_full_the_error_names_each() {
    with_small_disks(1, |disks| {
        let job = short_of_memory(&disks.join(","));
        let shuffle = job.shuffle(1, 100);
        let mut writer = job.client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
        let mut records = (0..4).flat_map(input);
        let error = records.try_for_each(|(p, record)| block_on(writer.write(p, &record)));
        let (kind, message) = error.map_err(|it| (it.kind(), it.to_string())).unwrap_err();
        assert_eq!(kind, ErrorKind::Unavailable);
        assert!(disks.iter().all(|disk| message.contains(disk)), "{message}");
        assert!(message.contains("No space left"), "{message}");
    });
}

#[test]
fn check_fails_for_each_folder_that_cannot_be_written_and_leaves_nothing() {
    with_small_disks(1, |[full, roomy, _]| {
        fill(&full);
        let root = tempfile::tempdir().unwrap();
        let arguments = ["check", "--size", "17m", root.path().to_str().unwrap()];
        let folders = format!("{full},{roomy}/not/yet,{full}/filling/below");
        let report = json(&vec![("spill.dir".into(), folders)], &arguments, 4);
        assert_eq!(crate::cli::column(&report["spill_dirs"], "passed"), "false true false");
        assert_eq!(
            (&report["passed"], &report["roots"][0]["passed"]),
            (&false.into(), &true.into())
        );
        assert!(report["spill_dirs"][0]["error"].as_str().unwrap().contains("No space left"));
        assert!(is_empty(roomy.as_ref()));
    });
}
