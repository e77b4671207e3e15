//! Attempts, plans, sizes, clean-up, and the roots that a location may name.

use std::fs;

use dovetail::{ErrorKind, Location, MapAttempt, Plan, Shuffle, Tracker, WriterOptions};

use crate::support::forge;
use crate::support::job::*;

/// Writes the attempt's own number to every partition.
fn stamped(job: &Job, shuffle: &Shuffle, map: u32, attempt: u8) -> Location {
    let input = (0..shuffle.partitions()).map(|partition| (partition, vec![attempt])).collect();
    write(&job.client, shuffle, map, attempt.into(), WriterOptions::default(), &input).location
}

fn stamps(job: &Job, plan: Plan) -> Vec<u8> {
    read(&job.client, &[plan]).unwrap().into_values().flatten().flatten().collect()
}

#[test]
fn all_reducers_read_the_first_registered_attempt_and_the_loser_is_deleted_with_it() {
    let job = Job::new(&[]);
    let shuffle = job.shuffle(4, 8);
    for map in 0..4 {
        assert!(job.tracker.register(&stamped(&job, &shuffle, map, 1), b"first").unwrap());
    }
    let winner = job.tracker.output(0, 2).unwrap().unwrap();
    assert!(!job.tracker.register(&stamped(&job, &shuffle, 2, 9), b"loser").unwrap());
    assert!(job.tracker.register(&winner.location, b"again").unwrap());
    assert_eq!(job.tracker.output(0, 2).unwrap().unwrap().metadata, b"first");

    assert_eq!(files(job.root.path()).len(), 5);
    for partition in 0..8 {
        assert_eq!(stamps(&job, job.plan(partition..partition + 1)), [1; 4]);
    }
    block_on(job.tracker.delete_shuffle(0)).unwrap();
    assert!(is_empty(job.root.path()));
}

#[test]
fn replacing_changes_new_plans_only_and_a_reader_never_mixes_attempts() {
    let job = Job::new(&[]);
    let shuffle = job.shuffle(1, 2);
    job.tracker.register(&stamped(&job, &shuffle, 0, 1), b"").unwrap();
    let old = job.plan(0..1);
    job.tracker.replace(&stamped(&job, &shuffle, 0, 2), b"").unwrap();
    assert_eq!(job.plan(0..2).attempts(), [MapAttempt { map: 0, attempt: 2 }]);
    assert_eq!((stamps(&job, old.clone()), stamps(&job, job.plan(0..2))), (vec![1], vec![2, 2]));

    let error = read(&job.client, &[old, job.plan(1..2)]).unwrap_err();
    assert!(error.to_string().contains("mix two attempts"), "{error}");
    let error = read(&job.client, &[job.plan(0..2), job.plan(1..2)]).unwrap_err();
    assert!(error.to_string().contains("twice"), "{error}");
}

#[test]
fn repeated_application_ids_and_attempt_numbers_never_collide() {
    let job = Job::new(&[]);
    let twin = Tracker::new(&job.client, "test").unwrap();
    let (ours, theirs) = (job.shuffle(1, 1), twin.register_shuffle(0, 1, 1).unwrap());
    let first = stamped(&job, &ours, 0, 0);
    assert!(job.tracker.register(&first, b"").unwrap());
    assert!(!job.tracker.register(&stamped(&job, &ours, 0, 0), b"").unwrap());
    twin.register(&stamped(&job, &theirs, 0, 0), b"").unwrap();
    assert!(twin.replace(&first, b"").unwrap_err().to_string().contains("belongs to application"));

    block_on(job.tracker.delete_all()).unwrap();
    assert_eq!(files(job.root.path()).len(), 1);
    assert_eq!(stamps(&job, twin.plan(0, [0], 0..1).unwrap()), [0]);
}

#[test]
fn missing_maps_are_listed_and_cannot_be_planned() {
    let job = Job::new(&[]);
    let shuffle = job.shuffle(3, 1);
    for map in 0..2 {
        job.tracker.register(&stamped(&job, &shuffle, map, 0), b"").unwrap();
    }
    let unregister = |attempt| job.tracker.unregister(0, 0, attempt).unwrap();
    assert_eq!([1, 0, 0].map(unregister), [false, true, false]);
    assert_eq!(job.tracker.missing(0).unwrap(), [0, 2]);
    let error = job.tracker.plan(0, 1..3, 0..1).unwrap_err();
    assert_eq!((error.kind(), error.output().unwrap().map), (ErrorKind::OutputLost, 2));
}

#[test]
fn bad_arguments_are_refused_with_the_cause() {
    let job = Job::new(&[]);
    let (tracker, shuffle) = (&job.tracker, job.shuffle(2, 2));
    let location = stamped(&job, &shuffle, 0, 0);
    tracker.register(&location, b"").unwrap();
    let mirror = Tracker::mirror(&job.client, &shuffle).unwrap();
    let refusals = [
        (tracker.plan(0, 0..u32::MAX, 0..1).err(), "more than the 2 maps"),
        (tracker.plan(0, [2], 0..1).err(), "no map 2"),
        (tracker.plan(0, [0, 0], 0..1).err(), "named twice"),
        (tracker.plan(0, [0], 1..3).err(), "no partitions 1..3"),
        (tracker.register_shuffle(0, 2, 3).err(), "2 partitions"),
        (tracker.register_shuffle(0, 0, 2).err(), "only its maps can grow"),
        (tracker.register_shuffle(1, 1, (1 << 25) + 1).err(), "over the limit"),
        (tracker.register_shuffle(1, (1 << 24) + 1, 1).err(), "over the limit"),
        (tracker.replace(&location, &[0; 65_537]).err(), "metadata"),
        (tracker.missing(5).err(), "shuffle 5 is not registered"),
        (block_on(job.client.split(&tracker.plan(0, [0], 0..1).unwrap(), 0)).err(), "0 bytes"),
        (block_on(mirror.delete_all()).err(), "mirror"),
        (block_on(tracker.save("")).err(), "empty"),
        (block_on(tracker.save(&"n".repeat(201))).err(), "over the limit"),
    ];
    for (error, cause) in refusals {
        let error = error.expect(cause);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_grown_shuffle_is_deleted_whole_and_spares_its_neighbour() {
    let job = Job::new(&[]);
    let small = job.tracker.register_shuffle(1, 1, 1).unwrap();
    let grown = job.tracker.register_shuffle(1, 200, 1).unwrap();
    job.tracker.register(&stamped(&job, &small, 0, 0), b"").unwrap();
    for map in (1..200).step_by(8) {
        stamped(&job, &grown, map, 0);
    }
    assert_eq!(fs::read_dir(job.root.path()).unwrap().count(), 16, "keys are spread");
    stamped(&job, &job.tracker.register_shuffle(10, 1, 1).unwrap(), 0, 0);
    block_on(job.tracker.delete_shuffle(1)).unwrap();
    assert_eq!((files(job.root.path()).len(), job.tracker.shuffles()), (1, vec![10]));

    stamped(&job, &grown, 77, 0);
    block_on(job.tracker.delete_shuffle(1)).unwrap();
    assert_eq!(files(job.root.path()).len(), 1, "a straggler goes too");
}

#[test]
fn sizes_are_exact_and_indexes_are_read_once() {
    let job = Job::new(&[]);
    let shuffle = job.shuffle(1 << 20, 3000);
    let inputs = [0, 1].map(|seed| random_input(seed, 6000, 0..30, 3000));
    let commits = [0, 1].map(|map| job.run_map(&shuffle, map, &inputs[map as usize]));
    let mut expected_sizes = std::collections::BTreeMap::<u32, [u64; 3]>::new();
    for (partition, record) in inputs.iter().flatten() {
        let size = expected_sizes.entry(*partition).or_default();
        *size = [0, size[1] + record.len() as u64, size[2] + 1];
    }
    for size in commits.iter().flat_map(|commit| &commit.sizes) {
        expected_sizes.get_mut(&size.partition).unwrap()[0] += size.stored_bytes;
    }
    for _ in 0..2 {
        let sizes = block_on(job.tracker.sizes(0)).unwrap().into_iter();
        let sizes = sizes.map(|s| (s.partition, [s.stored_bytes, s.record_bytes, s.records]));
        assert!(sizes.eq(expected_sizes.clone()));
        assert_eq!(job.client.counters()["requests.get"], 2);
    }
}

#[test]
fn a_large_partition_splits_into_bounded_pieces_that_one_reader_joins_again() {
    let job = Job::new(&[("compression", "none")]);
    let shuffle = job.shuffle(2, 2);
    let inputs = [random_input(1, 400, 0..50_000, 1), random_input(2, 20, 0..100, 2)];
    let stored: u64 = (0..2)
        .flat_map(|map| job.run_map(&shuffle, map, &inputs[map as usize]).sizes)
        .map(|size| size.stored_bytes)
        .sum();
    let pieces = block_on(job.client.split(&job.plan(0..2), 2 << 20)).unwrap();
    let sizes: Vec<_> = pieces.iter().map(|piece| piece.stored_bytes().unwrap()).collect();
    assert!(sizes.len() >= 5 && sizes.iter().all(|&size| size <= 2 << 20), "{sizes:?}");
    assert_eq!(sizes.iter().sum::<u64>(), stored);
    assert!(read(&job.client, &pieces).unwrap() == expected(&inputs, 0..2));

    let neighbours = [job.plan(1..2).without(&[0]), job.plan(0..1).without(&[0])];
    let mut reader = job.client.reader(&neighbours).unwrap();
    while block_on(reader.next()).unwrap().is_some() {}
    assert_eq!(reader.stats().requests, 1);
}

#[test]
fn another_roots_locations_plans_and_snapshots_are_refused() {
    let (job, elsewhere) = (Job::new(&[]), Job::new(&[]));
    let shuffle = job.shuffle(1, 1);
    let location = stamped(&job, &shuffle, 0, 0);
    job.tracker.register(&location, b"").unwrap();
    let errors = [
        Tracker::mirror(&elsewhere.client, &shuffle).unwrap().register(&location, b"").unwrap_err(),
        elsewhere.client.reader(&[job.plan(0..1)]).unwrap_err(),
        block_on(elsewhere.client.split(&job.plan(0..1), 1)).unwrap_err(),
        Tracker::restore(&elsewhere.client, &job.tracker.snapshot().unwrap()).unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().contains("outside the configured roots"), "{error}");
    }
}

#[test]
fn forged_names_cannot_climb_out_of_the_root() {
    let job = Job::new(&[]);
    let shuffle = job.shuffle(1, 1);
    let location = stamped(&job, &shuffle, 0, 0);
    job.tracker.register(&location, b"").unwrap();
    let climbing = |message: Vec<u8>| {
        let name = forge::application_name(&message);
        forge::resealed(&message, |bytes| bytes[name][..6].copy_from_slice(b"../../"))
    };
    let errors = [
        Shuffle::from_bytes(&climbing(shuffle.to_bytes())).unwrap_err(),
        Location::from_bytes(&climbing(location.to_bytes())).unwrap_err(),
        Plan::from_bytes(&climbing(job.plan(0..1).to_bytes())).unwrap_err(),
        Tracker::restore(&job.client, &climbing(job.tracker.snapshot().unwrap())).unwrap_err(),
    ];
    for error in errors {
        assert!(error.to_string().contains("outside the configured roots"), "{error}");
    }
}
