//! Missing, cut or altered data is an error that names the map: never a wrong or short result.

use std::fs;

use dovetail::{
    Client, Error, ErrorKind, Location, MapAttempt, Plan, Result, Shuffle, Tracker, WriterOptions,
};

use crate::support::job::*;
use crate::support::{forge, process};

const NONCE: u64 = 99;

fn small_input() -> Input {
    let record = |index: u32| format!("record {:03} {}", index, "ab".repeat(index as usize % 9));
    (0..24).map(|index| (index % 3, record(index).into_bytes())).collect()
}

fn assert_names_the_map(error: &Error, kind: ErrorKind) {
    assert_eq!(error.kind(), kind, "{error}");
    assert_eq!(error.output(), Some(MapAttempt { map: 0, attempt: 7 }), "{error}");
    assert!(error.to_string().contains("map 0 (attempt 7) of shuffle 0"), "{error}");
}

/// Whatever comes before an error is right.
fn read_from(client: &Client, shuffle: &Shuffle, location: Result<Location>) -> Result<()> {
    let mirror = Tracker::mirror(client, shuffle)?;
    mirror.register(&location?, b"")?;
    let (mut output, expected) = (Output::new(), expected(&[small_input()], 0..3));
    let outcome = read_into(client, &[mirror.plan(0, [0], 0..3)?], &mut output);
    assert!(output.iter().all(|(group, records)| expected[group].starts_with(records)));
    assert!(outcome.is_err() || output == expected);
    outcome
}

/// Damages one object in each way that `variants` gives, and reads it by both routes.
fn check_variants(variants: impl Fn(&[u8]) -> Vec<Vec<u8>>) {
    let configurations: [(&[_], u32, u32); 4] = [
        (&[("compression", "none")], 0, 1),
        (&[("compression", "lz4")], 8, 1 << 24),
        (&[("compression", "zstd")], 0, 1),
        (&[("encryption.key", KEY)], 8, 1),
    ];
    for (settings, fixed_width, maps) in configurations {
        let settings = [settings, &[("threads", "1")]].concat();
        let job = Job::new(&settings);
        let shuffle = job.shuffle(maps, 3);
        let options = WriterOptions::default().nonce(NONCE).fixed_width(fixed_width);
        let location = write(&job.client, &shuffle, 0, 7, options, &small_input()).location;
        let path = job.file_of(&location);
        read_from(&job.client, &shuffle, Ok(location.clone())).unwrap();
        for variant in variants(&fs::read(&path).unwrap()) {
            // Rewriting a file in place makes ext4 sync it.
            fs::remove_file(&path).and_then(|()| fs::write(&path, variant)).unwrap();
            // Only a new client has no index page in its cache.
            let client =
                if maps == 1 { job.client.clone() } else { client_on(job.root.path(), &settings) };
            // A location's reader never needs the footer, so it may well succeed.
            if let Err(error) = read_from(&client, &shuffle, Ok(location.clone())) {
                assert_names_the_map(&error, ErrorKind::OutputCorrupt);
            }
            // This route depends on every byte.
            let located = block_on(client.locate(&shuffle, 0, 7, NONCE));
            let error = read_from(&client, &shuffle, located).unwrap_err();
            assert_names_the_map(&error, ErrorKind::OutputCorrupt);
        }
    }
}

fn flips(bytes: &[u8]) -> Vec<Vec<u8>> {
    let flip = |index: usize| {
        let mut flipped = bytes.to_vec();
        flipped[index] ^= 1 << (index % 8);
        flipped
    };
    (0..bytes.len()).map(flip).collect()
}

fn truncations(bytes: &[u8]) -> Vec<Vec<u8>> {
    (0..bytes.len()).map(|length| bytes[..length].to_vec()).collect()
}

#[test]
fn every_flipped_byte_of_an_object() {
    check_variants(flips);
}

#[test]
fn every_truncation_of_an_object() {
    check_variants(truncations);
}

#[test]
fn a_deleted_object_is_lost_on_every_call() {
    let job = Job::new(&[]);
    let shuffle = job.shuffle(2, 3);
    let options = WriterOptions::default().nonce(NONCE);
    let location = write(&job.client, &shuffle, 0, 7, options, &small_input()).location;
    job.tracker.register(&location, b"").unwrap();
    job.run_map(&shuffle, 1, &small_input());
    fs::remove_file(job.file_of(&location)).unwrap();

    let mut reader = job.client.reader(&[job.tracker.plan(0, [1, 0], 0..3).unwrap()]).unwrap();
    for _ in 0..3 {
        assert_names_the_map(&block_on(reader.next()).unwrap_err(), ErrorKind::OutputLost);
    }
    let error = block_on(job.client.locate(&shuffle, 0, 7, NONCE)).unwrap_err();
    assert_names_the_map(&error, ErrorKind::OutputLost);
}

#[test]
fn a_released_shuffle_never_reads_as_empty() {
    let job = Job::new(&[]);
    job.run_map(&job.shuffle(1, 3), 0, &small_input());
    let plan = job.plan(0..3);
    block_on(job.tracker.delete_shuffle(0)).unwrap();
    assert_eq!(read(&job.client, &[plan]).unwrap_err().kind(), ErrorKind::OutputLost);
    assert_eq!(job.tracker.plan(0, [0], 0..3).unwrap_err().kind(), ErrorKind::OutputLost);
}

#[test]
fn intact_blocks_in_the_wrong_place_are_refused() {
    let job = Job::new(&[("compression", "none")]);
    let shuffle = job.shuffle(1, 2);
    let input = vec![(0, b"left".to_vec()), (1, b"rite".to_vec())];
    let commit = write(&job.client, &shuffle, 0, 7, WriterOptions::default(), &input);
    let twin = write(&job.client, &shuffle, 0, 8, WriterOptions::default(), &input);
    job.tracker.register(&commit.location, b"").unwrap();
    let path = job.file_of(&commit.location);

    let mut swapped = fs::read(&path).unwrap();
    let block = commit.sizes[0].stored_bytes as usize;
    swapped[..2 * block].rotate_left(block);
    for bytes in [swapped, fs::read(job.file_of(&twin.location)).unwrap()] {
        fs::write(&path, bytes).unwrap();
        let error = job.read(0..2).unwrap_err();
        assert_names_the_map(&error, ErrorKind::OutputCorrupt);
        assert!(error.to_string().contains("not the one that belongs there"), "{error}");
    }
}

#[test]
fn an_object_cut_just_after_a_record_that_holds_a_footer_is_not_whole() {
    let job = Job::new(&[("compression", "none")]);
    let shuffle = job.shuffle(1, 1);
    let options = WriterOptions::default().nonce(NONCE);
    let empty = write(&job.client, &shuffle, 0, 7, options.clone(), &Input::new()).location;
    let path = job.file_of(&empty);
    let footer = fs::read(&path).unwrap();
    fs::remove_file(&path).unwrap();

    write(&job.client, &shuffle, 0, 7, options, &vec![(0, footer.clone())]);
    let whole = fs::read(&path).unwrap();
    let start = whole.windows(footer.len()).position(|bytes| bytes == footer).unwrap();
    fs::write(&path, &whole[..start + footer.len()]).unwrap();
    let error = block_on(job.client.locate(&shuffle, 0, 7, NONCE)).unwrap_err();
    assert_names_the_map(&error, ErrorKind::OutputCorrupt);
}

type Use = fn(&Client, &[u8]) -> Result<()>;

/// One of each message, with what a program would do on receiving it.
fn messages(job: &Job) -> Vec<(Vec<u8>, Use)> {
    let shuffle = job.shuffle(1, 3);
    let location = job.run_map(&shuffle, 0, &small_input()).location;
    let large = job.tracker.register_shuffle(1, 1 << 24, 3).unwrap();
    job.run_map(&large, 0, &small_input());
    let read_plan: Use = |client, bytes| read(client, &[Plan::from_bytes(bytes)?]).map(drop);
    vec![
        (shuffle.to_bytes(), |_, bytes| Shuffle::from_bytes(bytes).map(drop)),
        (location.to_bytes(), |_, bytes| Location::from_bytes(bytes).map(drop)),
        (job.plan(0..3).to_bytes(), read_plan),
        (job.tracker.plan(1, [0], 0..3).unwrap().to_bytes(), read_plan),
        (job.tracker.snapshot().unwrap(), |client, bytes| {
            let tracker = Tracker::restore(client, bytes)?;
            block_on(tracker.sizes(0)).and(block_on(tracker.verify(1))).map(drop)
        }),
    ]
}

#[test]
fn damaged_messages_are_invalid_arguments() {
    let job = Job::new(&[]);
    for (bytes, receive) in messages(&job) {
        receive(&job.client, &bytes).unwrap();
        for variant in [flips(&bytes), truncations(&bytes)].concat() {
            let error = receive(&job.client, &variant).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
        }
    }
}

#[test]
fn forged_messages_cause_no_panic_and_no_large_allocation() {
    process::alone(|| {
        let job = Job::new(&[]);
        let mut random = fastrand::Rng::with_seed(1);
        for (bytes, receive) in messages(&job) {
            for _ in 0..1500 {
                let forged = forge::resealed(&bytes, |bytes| {
                    let at = random.usize(5..bytes.len());
                    let high = vec![0xff; random.usize(..10)];
                    bytes.splice(
                        at..at + random.usize(..2),
                        high.into_iter().chain([random.u8(..)]),
                    );
                });
                let kind = receive(&job.client, &forged).err().map(|error| error.kind());
                assert_ne!(kind, Some(ErrorKind::Internal));
            }
        }
        assert!(process::memory_mib("VmHWM") < 100);
    });
}

#[test]
fn a_reader_of_several_shuffles_says_in_which_a_map_is_lost() {
    let job = Job::new(&[]);
    let input = random_input(1, 10, 10..20, 1);
    let run = |id| job.run_map(&job.tracker.register_shuffle(id, 1, 1).unwrap(), 0, &input);
    let [_, lost, _] = [3, 7, 9].map(run);
    std::fs::remove_file(job.file_of(&lost.location)).unwrap();
    let plans = [3, 7, 9].map(|id| job.tracker.plan(id, [0], 0..1).unwrap());
    let error = read(&job.client, &plans).unwrap_err();
    assert_eq!((error.shuffle(), error.output().map(|it| it.map)), (Some(7), Some(0)));
}
