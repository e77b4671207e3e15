//! What `docs/operating.md` states is what is enforced, and enforcing it takes no memory.

use std::fmt::Debug;
use std::fs::File;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use dovetail::{
    Batch, Client, ErrorKind, Location, Pack, Plan, Result, Shuffle, Tracker, WriterOptions,
};

use crate::support::job::*;
use crate::support::{forge, process};

/// The limit in the manual's row that begins with `what`.
fn stated(what: &str) -> usize {
    let manual = include_str!("../../docs/operating.md");
    let mut rows = manual.split_once("\n## Limits\n").unwrap().1.lines();
    let row = rows.find(|row| row.starts_with(&format!("| {what}"))).unwrap();
    let limit = row.split('|').nth(2).unwrap().trim().replace(',', "");
    let (amount, unit) = limit.split_once(' ').unwrap_or((&limit, "bytes"));
    let step = ["bytes", "KiB", "MiB"].iter().position(|known| *known == unit).unwrap();
    amount.parse::<usize>().unwrap() << (10 * step)
}

#[track_caller]
fn assert_over(limit: usize, outcome: Result<impl Debug>) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded, "{error}");
    assert!(error.to_string().contains(&format!(" {limit}")), "{error}");
}

/// Untouched zeros are not resident, so only a copy of the input would raise the peak.
fn in_little_memory(test: impl FnOnce()) {
    process::alone(|| {
        let before = process::memory_mib("VmHWM");
        test();
        let growth = process::memory_mib("VmHWM") - before;
        assert!(growth < 64, "{growth} MiB");
    });
}

#[test]
fn the_largest_shuffle_works_and_a_larger_is_refused() {
    in_little_memory(|| {
        let job = Job::new(&[]);
        let [maps, partitions] =
            [stated("Maps in a shuffle"), stated("Partitions")].map(|limit| limit as u32);
        assert_over(maps as usize, job.tracker.register_shuffle(0, maps + 1, 1));
        assert_over(partitions as usize, job.tracker.register_shuffle(0, 1, partitions + 1));

        let (map, partition) = (maps - 1, partitions - 1);
        job.run_map(&job.shuffle(maps, partitions), map, &vec![(partition, b"last".to_vec())]);
        let plan = job.tracker.plan(0, [map], partition..partitions).unwrap();
        let output = read(&job.client, &[plan]).unwrap();
        assert_eq!(output.into_values().collect::<Vec<_>>(), [[b"last"]]);
    });
}

#[test]
fn a_record_past_the_limit_is_not_copied() {
    in_little_memory(|| {
        let (job, limit) = (Job::new(&[]), stated("A record"));
        let zeros = vec![0; limit + 1];
        let mut writer =
            job.client.writer(&job.shuffle(1, 1), 0, 0, WriterOptions::default()).unwrap();
        assert_over(limit, block_on(writer.write(0, &zeros)));
        assert_over(limit, Batch::new(&zeros, &[limit as u32 + 1], &[0]).map(drop));
        assert!(Batch::new(&zeros, &[limit as u32, 1], &[0, 0]).is_ok());
    });
}

#[test]
fn a_message_past_the_limit_is_neither_parsed_nor_fetched() {
    in_little_memory(|| {
        let (job, limit) = (Job::new(&[]), stated("A location, plan or snapshot"));
        let zeros = vec![0; limit + 1];
        assert_over(limit, Shuffle::from_bytes(&zeros));
        assert_over(limit, Location::from_bytes(&zeros));
        assert_over(limit, Pack::from_bytes(&zeros));
        assert_over(limit, Plan::from_bytes(&zeros));
        assert_over(limit, Tracker::restore(&job.client, &zeros));

        block_on(job.tracker.save("large")).unwrap();
        let saved = File::options().write(true).open(&files(job.root.path())[0]).unwrap();
        saved.set_len(limit as u64 + 1).unwrap();
        assert_over(limit, block_on(Tracker::load(&job.client, "large")));
    });
}

fn varint(value: usize) -> Vec<u8> {
    let more = |shift: usize| if value >> shift >= 0x80 { 0x80 } else { 0 };
    let shifts = (0..64).step_by(7).take_while(|&shift| shift == 0 || value >> shift > 0);
    shifts.map(|shift| (value >> shift) as u8 | more(shift)).collect()
}

#[test]
fn a_claimed_size_takes_no_memory() {
    in_little_memory(|| {
        let job = Job::new(&[]);
        job.shuffle(0, 1);
        // A plan with no parts ends in their count, and in a zero for no more fields.
        let plan = |count: usize, parts: &[u8]| {
            Plan::from_bytes(&forge::resealed(&job.plan(0..1).to_bytes(), |bytes| {
                bytes.truncate(bytes.len() - 2);
                bytes.extend([&varint(count), parts, &[0]].concat());
            }))
        };
        assert!(plan(1 << 40, &[]).unwrap_err().to_string().contains("cut short"));

        // An object and a root, all zeros; then partitions 0..1, in one page at offset 0.
        let part = |index_bytes| {
            [&[0; 15][..], &[1, 0, 1, 0, 1, 0], &varint(index_bytes), &[0; 4]].concat()
        };
        let limit = stated("A map's index");
        assert!(plan(1, &part(limit)).is_ok());
        assert!(plan(1, &part(limit + 1)).unwrap_err().to_string().contains("index length"));
    });
}

#[test]
fn metadata_and_names_may_reach_their_limits() {
    let job = Job::new(&[]);
    let location = job.run_map(&job.shuffle(1, 1), 0, &Input::new()).location;
    let limit = stated("A caller's metadata");
    assert_over(limit, job.tracker.replace(&location, &vec![0; limit + 1]));
    job.tracker.replace(&location, &vec![0; limit]).unwrap();

    let limit = stated("A snapshot's name");
    assert_over(limit, block_on(job.tracker.save(&"a".repeat(limit + 1))));
    block_on(job.tracker.save(&"a".repeat(limit))).unwrap();
}

#[test]
fn a_merge_of_too_many_maps_is_refused() {
    let (job, limit) = (Job::new(&[]), stated("Maps in a merge"));
    let location = job.run_map(&job.shuffle(1, 1), 0, &Input::new()).location;
    assert_over(limit, block_on(job.client.merge(&vec![location; limit + 1], 0..1)));
}

#[test]
fn a_schema_past_the_limit_is_refused() {
    let (job, limit) = (Job::new(&[]), stated("An Arrow schema"));
    let schema = Arc::new(Schema::new(vec![Field::new("x".repeat(limit), DataType::Int8, true)]));
    let options = WriterOptions::default();
    assert_over(limit, job.client.arrow_writer(&job.shuffle(1, 1), 0, 0, options, schema));
}

#[test]
fn a_settings_file_may_reach_its_limit() {
    let folder = tempfile::tempdir().unwrap();
    let (path, limit) = (folder.path().join("settings"), stated("The settings file"));
    let open = |length: usize| {
        std::fs::write(&path, "#".repeat(length)).unwrap();
        Client::new([("root", "/shuffle"), ("settings-file", path.to_str().unwrap())])
    };
    open(limit).unwrap();
    assert!(open(limit + 1).unwrap_err().to_string().contains(&format!("limit of {limit}")));
}
