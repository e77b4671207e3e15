//! Whatever is written comes back: the same records, once each, in order.

use dovetail::{Location, Plan, WriterOptions};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::support::job::*;

const MIB: usize = 1 << 20;

#[derive(Clone, Debug)]
struct Case {
    seed: u64,
    partitions: u32,
    maps: u32,
    /// Three in four records are under the first length, and the rest under the second.
    lengths: (usize, usize),
    memory: &'static str,
    compression: &'static str,
    encrypted: bool,
    fixed_width: u32,
    carries_index: bool,
}

prop_compose! {
    fn cases()(
        seed: u64,
        partitions in select(vec![1, 2, 7, 200, 3000, 100_000, 1 << 25]),
        maps in 1..4u32,
        lengths in select(vec![
            (1, 1), (3, 40), (300, 300), (2000, 50_000), (100, 3 * MIB), (2 * MIB, 5 * MIB),
        ]),
        memory in select(vec!["1m", "3m", "256m"]),
        compression in select(vec!["lz4", "zstd", "none"]),
        encrypted: bool,
        fixed_width in select(vec![0, 0, 5, 24, 136]),
        carries_index: bool,
    ) -> Case {
        Case {
            seed, partitions, maps, lengths, memory, compression, encrypted, fixed_width,
            carries_index,
        }
    }
}

fn input(case: &Case, random: &mut fastrand::Rng) -> Input {
    let (most_records, most_bytes) = (random.usize(..4000), random.usize(..6 * MIB));
    let (mut input, mut bytes) = (Input::new(), 0);
    while input.len() < most_records && bytes < most_bytes {
        let longest = if random.u8(..4) > 0 { case.lengths.0 } else { case.lengths.1 };
        let length = random.usize(..longest);
        // Part noise and part zeros, so that some blocks compress and some do not.
        let noise = random.usize(..=length);
        let mut record = random_bytes(random, noise);
        record.extend_from_slice(&vec![0; length - noise]);
        bytes += length;
        input.push((random.u32(..case.partitions), record));
    }
    input
}

fn check(case: &Case) {
    let mut settings = vec![("memory", case.memory), ("compression", case.compression)];
    settings.extend(case.encrypted.then_some(("encryption.key", KEY)));
    let job = Job::new(&settings);
    // With millions of maps, no location has room for its index.
    let shuffle =
        job.shuffle(if case.carries_index { case.maps } else { 1 << 24 }, case.partitions);
    let mut random = fastrand::Rng::with_seed(case.seed);
    let inputs: Vec<_> = (0..case.maps).map(|_| input(case, &mut random)).collect();
    for (map, input) in (0..).zip(&inputs) {
        let options = WriterOptions::default().fixed_width(case.fixed_width);
        let commit = write(&job.client, &shuffle, map, 0, options, input);
        let location = Location::from_bytes(&commit.location.to_bytes()).unwrap();
        job.tracker.register(&location, b"").unwrap();
    }

    let cut = random.u32(..=case.partitions);
    for partitions in [0..cut, cut..case.partitions] {
        let plan = job.tracker.plan(0, 0..case.maps, partitions.clone()).unwrap();
        let plan = Plan::from_bytes(&plan.to_bytes()).unwrap();
        let expected = expected(&inputs, partitions);
        assert!(read(&job.client, std::slice::from_ref(&plan)).unwrap() == expected);

        let mut from_pieces = Output::new();
        for piece in block_on(job.client.split(&plan, random.u64(20_000..2 << 20))).unwrap() {
            let piece = Plan::from_bytes(&piece.to_bytes()).unwrap();
            read_into(&job.client, &[piece], &mut from_pieces).unwrap();
        }
        assert!(from_pieces == expected);
    }

    let sizes = block_on(job.tracker.sizes(0)).unwrap();
    let records = inputs.iter().flatten().map(|(_, record)| record.len() as u64);
    assert_eq!(sizes.iter().map(|size| size.records).sum::<u64>(), records.clone().count() as u64);
    assert_eq!(sizes.iter().map(|size| size.record_bytes).sum::<u64>(), records.sum::<u64>());
}

proptest! {
    #![proptest_config(Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 20,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_mix_of_partitions_sizes_and_budgets(case in cases()) {
        check(&case);
    }
}

#[test]
fn records_at_the_edges_of_a_block() {
    let job = Job::new(&[("memory", "1m"), ("compression", "none")]);
    let piece = MIB - 1024;
    let mut random = fastrand::Rng::with_seed(2);
    let lengths = [0, MIB - 17, MIB - 16, MIB, 0, MIB + 1, 2 * piece, 2 * piece + 1, 0, 1];
    let input: Input = lengths.map(|length| (1, random_bytes(&mut random, length))).into();
    job.run_map(&job.shuffle(1, 2), 0, &input);
    assert!(job.read(0..2).unwrap() == expected(&[input], 0..2));
}

#[test]
fn more_empty_records_than_a_block_holds() {
    let job = Job::new(&[]);
    let input = vec![(0, Vec::new()); 200_000];
    let commit = job.run_map(&job.shuffle(1, 1), 0, &input);
    assert!(commit.sizes[0].stored_bytes > 0, "Spark skips a partition of size 0");
    assert!(job.read(0..1).unwrap() == expected(&[input], 0..1));
}

#[test]
fn shuffles_with_no_records_maps_or_partitions() {
    for (maps, partitions) in [(2, 3), (0, 3), (2, 0)] {
        let job = Job::new(&[]);
        let shuffle = job.shuffle(maps, partitions);
        for map in 0..maps {
            assert!(job.run_map(&shuffle, map, &Input::new()).sizes.is_empty());
        }
        assert_eq!(files(job.root.path()).len(), maps as usize);
        assert!(job.read(0..partitions).unwrap().is_empty());
    }
}

#[test]
fn reused_buffers_leak_nothing_into_later_outputs() {
    let job = Job::new(&[("compression", "none")]);
    let chunk = 256 << 10;
    let lengths = [1, chunk - 1, chunk, chunk + 1, 8 * MIB - 1, 8 * MIB, 8 * MIB + 1];
    let shuffle = job.shuffle(8, 1);
    job.run_map(&shuffle, 7, &vec![(0, vec![0xAA; 100_000]); 300]);
    for (map, length) in (0..).zip(lengths) {
        let input = vec![(0, vec![0x11; length])];
        let commit = job.run_map(&shuffle, map, &input);
        let stored = std::fs::read(job.file_of(&commit.location)).unwrap();
        assert!(stored.len() < length + 600);
        assert!(!stored.chunks_exact(4).any(|word| word == [0xAA; 4]));
        let output = read(&job.client, &[job.tracker.plan(0, [map], 0..1).unwrap()]).unwrap();
        assert!(output.into_values().eq([vec![input[0].1.clone()]]));
    }
}

#[test]
fn precompressed_records_skip_lz4_but_not_zstd() {
    let input = vec![(0, vec![7; 100_000]); 3];
    for (compression, precompressed, shrinks) in
        [("lz4", false, true), ("lz4", true, false), ("zstd", true, true)]
    {
        let job = Job::new(&[("compression", compression)]);
        let options = WriterOptions::default().precompressed(precompressed);
        let commit = write(&job.client, &job.shuffle(1, 1), 0, 0, options, &input);
        assert_eq!(commit.sizes[0].stored_bytes < 300_000, shrinks, "{compression}");
        job.tracker.register(&commit.location, b"").unwrap();
        assert!(job.read(0..1).unwrap() == expected(std::slice::from_ref(&input), 0..1));
    }
}

/// Several arenas of them, since the first is what shows the writer that they have one length.
#[test]
fn short_records_of_one_length_come_back_among_the_odd_other() {
    for (seed, length) in (0..).zip([16, 24, 24, 32, 40, 48, 56, 64]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let partitions = [1, 3, 20][seed as usize % 3];
        let record = |index: u64| {
            let partition = random.u32(..partitions) * u32::from(random.bool());
            (partition, index.to_le_bytes().repeat(length / 8))
        };
        let mut input: Input = (0..50_000).map(record).collect();
        for odd in [0, length + 1, 2 * MIB].into_iter().take(seed as usize % 4) {
            input[random.usize(15_000..50_000)].1.resize(odd, 7);
        }
        let folder = tempfile::tempdir().unwrap();
        let compression = ["lz4", "none"][seed as usize / 6];
        let client = client_on(folder.path(), &[("memory", "1m"), ("compression", compression)]);
        let tracker = dovetail::Tracker::new(&client, "even").unwrap();
        let shuffle = tracker.register_shuffle(0, 1, partitions).unwrap();
        let options = WriterOptions::default().fixed_width([length as u32, 0][seed as usize % 2]);
        tracker.register(&write(&client, &shuffle, 0, 0, options, &input).location, b"").unwrap();
        let plan = tracker.plan(0, 0..1, 0..partitions).unwrap();
        assert!(read(&client, &[plan]).unwrap() == expected(&[input], 0..partitions), "{seed}");
    }
}
