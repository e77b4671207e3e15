//! With a key set, no record reaches a disk in clear text.

use std::fs;
use std::path::Path;

use dovetail::{ErrorKind, WriterOptions};

use crate::support::job::*;

const SECRET: &[u8] = b"the secret ingredient";

fn holds_secret(file: &Path) -> bool {
    let bytes = fs::read(file).unwrap();
    bytes[..bytes.len().min(200_000)].windows(SECRET.len()).any(|window| window == SECRET)
}

/// Whether the secret shows in a spill file, and in the object.
fn exposure(key: &[(&str, &str)]) -> (bool, bool) {
    let spill_dir = tempfile::tempdir().unwrap();
    let settings = [("memory", "1m"), ("compression", "none")];
    let spills = [("spill.dir", spill_dir.path().to_str().unwrap())];
    let job = Job::new(&[&settings, &spills[..], key].concat());
    let shuffle = job.shuffle(1, 500);
    let mut writer = job.client.writer(&shuffle, 0, 0, WriterOptions::default()).unwrap();
    for index in 0..2000 {
        block_on(writer.write(index % 500, &SECRET.repeat(100))).unwrap();
    }
    // Spill files have no names, so they are reached through this process's descriptors.
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
    let spill_files: Vec<_> = descriptors
        .filter(|path| path.read_link().is_ok_and(|target| target.starts_with(spill_dir.path())))
        .collect();
    assert!(!spill_files.is_empty());
    let in_spills = spill_files.iter().any(|file| holds_secret(file));
    let location = block_on(writer.commit()).unwrap().location;
    job.tracker.register(&location, b"").unwrap();
    assert_eq!(job.read(3..4).unwrap()[&(0, 3)], vec![SECRET.repeat(100); 4]);
    (in_spills, holds_secret(&job.file_of(&location)))
}

#[test]
fn spills_and_objects_hide_the_records() {
    assert_eq!(exposure(&[]), (true, true));
    assert_eq!(exposure(&[("encryption.key", KEY)]), (false, false));
}

#[test]
fn a_wrong_missing_or_needless_key_is_denied_and_not_taken_for_damage() {
    let other_key = "ffff02030405060708090a0b0c0d0e0f";
    for (writer_key, reader_key) in
        [(Some(KEY), Some(other_key)), (Some(KEY), None), (None, Some(KEY))]
    {
        let setting =
            |key: Option<&'static str>| Vec::from_iter(key.map(|key| ("encryption.key", key)));
        let job = Job::new(&setting(writer_key));
        job.run_map(&job.shuffle(1, 1), 0, &vec![(0, SECRET.to_vec())]);
        let reader = client_on(job.root.path(), &setting(reader_key));
        let error = read(&reader, &[job.plan(0..1)]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AccessDenied);
        let message = error.to_string();
        assert!(message.contains("encryption.key") && !message.contains("0405060708"), "{message}");
    }
}

#[test]
fn writers_with_the_same_numbers_use_different_keys() {
    let job = Job::new(&[("encryption.key", KEY), ("compression", "none")]);
    let shuffle = job.shuffle(1, 1);
    let ciphertext = || {
        let options = WriterOptions::default().nonce(1);
        let commit = write(&job.client, &shuffle, 0, 0, options, &vec![(0, vec![0; 100])]);
        let path = job.file_of(&commit.location);
        let bytes = fs::read(&path).unwrap();
        fs::remove_file(path).unwrap();
        bytes[30..100].to_vec()
    };
    assert_ne!(ciphertext(), ciphertext());
}

#[test]
fn only_a_confidential_client_reads_what_it_wrote() {
    let inputs = [vec![(0, SECRET.repeat(1000))]];
    for (setting, is_compressed) in [("default.compression", true), ("compression", false)] {
        let job = Job::new(&[(setting, "none")]);
        let client = job.client.confidential().unwrap();
        let commit = write(&client, &job.shuffle(1, 1), 0, 0, WriterOptions::default(), &inputs[0]);
        assert!(!holds_secret(&job.file_of(&commit.location)));
        assert_eq!(commit.sizes[0].stored_bytes < 2000, is_compressed);
        assert_eq!(job.client.counters()["requests.put"], 1);

        job.tracker.register(&commit.location, b"").unwrap();
        let plans = [job.plan(0..1)];
        assert!(read(&client.metered(), &plans).unwrap() == expected(&inputs, 0..1));
        for other in [job.client.confidential().unwrap(), job.client] {
            assert_eq!(read(&other, &plans).unwrap_err().kind(), ErrorKind::AccessDenied);
        }
    }
}
