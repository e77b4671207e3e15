//! Merging, and reading through packs.

mod fallback;
mod golden;
mod interleaved;
mod proposals;
mod sharing;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use dovetail::{Client, ErrorKind, Location, Pack, Plan, Tracker, WriterOptions};
use futures::FutureExt;

use crate::support::job::*;
use crate::support::s3::Server;

/// A job whose maps have all run.
struct Mapped {
    job: Job,
    inputs: Vec<Input>,
    locations: Vec<Location>,
}

impl Mapped {
    fn new(settings: &[(&str, &str)], inputs: Vec<Input>, partitions: u32) -> Self {
        Self::among(inputs.len() as u32, settings, inputs, partitions)
    }

    /// The first maps of a shuffle of `maps`. With very many, locations carry no index.
    fn among(maps: u32, settings: &[(&str, &str)], inputs: Vec<Input>, partitions: u32) -> Self {
        let job = Job::new(settings);
        let shuffle = job.shuffle(maps, partitions);
        let run = |(map, input)| job.run_map(&shuffle, map, input).location;
        Self { locations: (0..).zip(&inputs).map(run).collect(), job, inputs }
    }

    fn merge(&self, maps: Range<usize>, partitions: Range<u32>) -> Pack {
        let pack = block_on(self.job.client.merge(&self.locations[maps], partitions)).unwrap();
        self.job.tracker.register_pack(&Pack::from_bytes(&pack.to_bytes()).unwrap()).unwrap();
        pack
    }

    fn plan(&self, partitions: Range<u32>) -> Plan {
        let plan = self.job.tracker.plan(0, 0..self.inputs.len() as u32, partitions).unwrap();
        Plan::from_bytes(&plan.to_bytes()).unwrap()
    }

    /// Checks a read's records, and returns how many requests it took.
    #[track_caller]
    fn check(&self, partitions: Range<u32>) -> u64 {
        let before = self.counter("requests.get");
        let output = read(&self.job.client, &[self.plan(partitions.clone())]).unwrap();
        assert!(output == expected(&self.inputs, partitions));
        self.counter("requests.get") - before
    }

    fn counter(&self, name: &str) -> u64 {
        self.job.client.counters()[name]
    }

    fn delete_map_objects(&self) {
        self.locations.iter().for_each(|one| fs::remove_file(self.job.file_of(one)).unwrap());
    }
}

fn small_inputs(maps: u64, partitions: u32) -> Vec<Input> {
    (0..maps).map(|seed| random_input(seed, 8 * partitions as usize, 0..400, partitions)).collect()
}

fn pack_files(root: &Path) -> Vec<PathBuf> {
    let is_pack = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with("pack-");
    files(root).into_iter().filter(is_pack).collect()
}

fn client_of(server: &Server, settings: &[(&str, &str)]) -> Client {
    let own = settings.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    Client::new(server.settings().into_iter().chain(own)).unwrap()
}

/// Registers shuffle 0, and runs its maps.
fn run_maps(client: &Client, inputs: &[Input], partitions: u32) -> (Tracker, Vec<Location>) {
    let tracker = Tracker::new(client, "test").unwrap();
    let shuffle = tracker.register_shuffle(0, inputs.len() as u32, partitions).unwrap();
    let run = |(map, input)| {
        let location = write(client, &shuffle, map, 0, WriterOptions::default(), input).location;
        tracker.register(&location, b"").unwrap();
        location
    };
    let locations = (0..).zip(inputs).map(run).collect();
    (tracker, locations)
}

#[test]
fn a_pack_serves_any_range_with_one_request_and_no_index() {
    for maps in [12, 1 << 24] {
        let mapped = Mapped::among(maps, &[], small_inputs(12, 100), 100);
        assert!(mapped.check(7..8) >= 12);
        mapped.merge(0..12, 0..100);
        mapped.delete_map_objects();
        for partitions in [0..1, 7..8, 99..100, 30..60] {
            assert_eq!(mapped.check(partitions), 1);
        }
        mapped.check(0..100);
        assert_eq!(mapped.counter("packs.abandoned"), 0);
    }
}

#[test]
fn a_pack_with_nothing_in_a_range_spares_its_index_lookups() {
    let input = vec![(0, vec![1]), (9, vec![2])];
    let mapped = Mapped::among(1 << 24, &[], vec![input; 3], 10);
    mapped.merge(0..3, 1..9);
    assert_eq!(mapped.check(2..5), 0);
    mapped.check(0..10);
}

#[test]
fn packs_that_overlap_or_leave_gaps_give_each_record_once() {
    for maps in [9, 1 << 24] {
        let mapped = Mapped::among(maps, &[], small_inputs(9, 60), 60);
        for (maps, partitions) in [(0..5, 0..20), (0..5, 30..50), (3..8, 10..40), (3..8, 10..40)] {
            mapped.merge(maps, partitions);
        }
        for partitions in [0..60, 15..35, 19..21, 45..60, 5..5] {
            mapped.check(partitions);
        }
        assert!(mapped.counter("packs.read") > 4);
    }
}

#[test]
fn plans_with_packs_can_be_joined_cut_and_narrowed() {
    let mapped = Mapped::new(&[], small_inputs(6, 20), 20);
    mapped.merge(0..6, 0..20);
    let (client, all) = (&mapped.job.client, expected(&mapped.inputs, 0..20));
    assert!(read(client, &[mapped.plan(12..20), mapped.plan(0..12)]).unwrap() == all);
    let twice = read(client, &[mapped.plan(0..12), mapped.plan(11..20)]).unwrap_err();
    assert!(twice.to_string().contains("twice"), "{twice}");
    let pieces = block_on(client.split(&mapped.plan(0..20), 10_000)).unwrap();
    assert!(read(client, &pieces).unwrap() == all);

    mapped.delete_map_objects();
    let mut fewer = all;
    fewer.retain(|(map, _), _| *map != 2);
    assert!(read(client, &[mapped.plan(0..20).without(&[2])]).unwrap() == fewer);
}

#[test]
fn a_read_of_a_few_maps_goes_straight_to_them() {
    let inputs = (0..12).map(|seed| random_input(seed, 10, 5000..6000, 1)).collect();
    let mapped = Mapped::new(&[], inputs, 1);
    mapped.merge(0..12, 0..1);
    for (maps, packs_read) in [(0..1, 0), (0..2, 0), (0..8, 1)] {
        read(&mapped.job.client, &[mapped.job.tracker.plan(0, maps, 0..1).unwrap()]).unwrap();
        assert_eq!(mapped.counter("packs.read"), packs_read);
    }
}

#[test]
fn a_replaced_attempt_is_never_served() {
    let mut mapped = Mapped::new(&[], small_inputs(5, 10), 10);
    mapped.merge(0..5, 0..10);
    let (old_plan, old_records) = (mapped.plan(0..10), expected(&mapped.inputs, 0..10));
    // The same attempt number, as after a stage is run again.
    mapped.inputs[3] = random_input(99, 50, 0..100, 10);
    let Job { client, tracker, .. } = &mapped.job;
    let shuffle = tracker.shuffle(0).unwrap();
    let rerun = write(client, &shuffle, 3, 0, WriterOptions::default(), &mapped.inputs[3]);
    tracker.replace(&rerun.location, b"").unwrap();
    assert_eq!(mapped.check(0..10), 2);
    assert!(read(client, &[old_plan]).unwrap() == old_records);
}

#[test]
fn large_cells_stay_in_their_maps_and_large_records_stay_whole() {
    let mut inputs = small_inputs(3, 4);
    inputs[1].extend(random_input(7, 3, 900_000..1_200_000, 1));
    inputs[2].push((2, b"fragment".repeat(400_000)));
    let mapped = Mapped::new(&[], inputs, 4);
    mapped.merge(0..3, 0..4);
    assert!(fs::metadata(&pack_files(mapped.job.root.path())[0]).unwrap().len() < 200_000);
    mapped.check(0..4);
    mapped.delete_map_objects();
    assert_eq!(mapped.check(1..4), 1);
    let error = read(&mapped.job.client, &[mapped.plan(0..1)]).unwrap_err();
    assert_eq!((error.kind(), error.output().unwrap().map), (ErrorKind::OutputLost, 1));
}

#[test]
fn encrypted_blocks_are_merged_without_the_key() {
    let secret = b"a secret that stays one".repeat(3);
    let settings = [("encryption.key", KEY), ("compression", "none")];
    let mapped = Mapped::new(&settings, vec![vec![(0, secret.clone()), (1, secret.clone())]; 3], 2);
    let keyless = client_on(mapped.job.root.path(), &[]);
    let pack = block_on(keyless.merge(&mapped.locations, 0..2)).unwrap();
    mapped.job.tracker.register_pack(&pack).unwrap();
    mapped.delete_map_objects();
    mapped.check(0..2);
    let stored = fs::read(&pack_files(mapped.job.root.path())[0]).unwrap();
    assert!(!stored.windows(8).any(|bytes| bytes == &secret[..8]));
    assert_eq!(read(&keyless, &[mapped.plan(0..2)]).unwrap_err().kind(), ErrorKind::AccessDenied);
}

#[test]
fn a_merge_many_times_the_budget_stays_inside_it() {
    let inputs = (0..24).map(|seed| random_input(seed, 500, 3000..5000, 100)).collect();
    let mapped = Mapped::new(&[], inputs, 100);
    let merger = client_on(mapped.job.root.path(), &[("memory", "8m")]);
    let pack = block_on(merger.merge(&mapped.locations, 0..100)).unwrap();
    let counters = merger.counters();
    assert!(counters["bytes.written"] > 45 << 20 && counters["bytes.spilled"] > 40 << 20);
    assert!(counters["memory.peak"] <= 8 << 20 && counters["memory.used"] == 0, "{counters:?}");
    mapped.job.tracker.register_pack(&pack).unwrap();
    mapped.delete_map_objects();
    mapped.check(0..100);
}

#[test]
fn a_damaged_map_fails_the_merge_by_name_and_leaves_no_pack() {
    let mapped = Mapped::new(&[], small_inputs(4, 10), 10);
    let file = mapped.job.file_of(&mapped.locations[2]);
    let mut bytes = fs::read(&file).unwrap();
    bytes[5000] ^= 1;
    fs::write(&file, bytes).unwrap();
    let failure = || {
        let error = block_on(mapped.job.client.merge(&mapped.locations, 0..10)).unwrap_err();
        (error.kind(), error.output().unwrap().map)
    };
    assert_eq!(failure(), (ErrorKind::OutputCorrupt, 2));
    fs::remove_file(file).unwrap();
    assert_eq!(failure(), (ErrorKind::OutputLost, 2));
    assert_eq!(pack_files(mapped.job.root.path()), [] as [PathBuf; 0]);
}

#[test]
fn damage_on_the_way_to_a_merge_is_fetched_again() {
    let (server, inputs) = (Server::start(), small_inputs(4, 10));
    let client = client_of(&server, &[]);
    let (tracker, locations) = run_maps(&client, &inputs, 10);
    server.fault("flip count=3");
    tracker.register_pack(&block_on(client.merge(&locations, 0..10)).unwrap()).unwrap();
    server.keys().iter().filter(|key| !key.contains("pack-")).for_each(|key| server.delete(key));
    assert!(
        read(&client, &[tracker.plan(0, 0..4, 0..10).unwrap()]).unwrap()
            == expected(&inputs, 0..10)
    );
}

#[test]
fn a_slow_or_dropped_merge_ends_and_leaves_nothing() {
    let server = Server::start();
    let client = client_of(&server, &[]);
    let (_, locations) = run_maps(&client, &small_inputs(4, 10), 10);
    server.fault("hold on=put key=pack-");
    let mut merge = Box::pin(client.merge(&locations, 0..10));
    assert!((&mut merge).now_or_never().is_none());
    server.wait_until(|server| server.count("held") == 1);
    drop(merge);
    server.clear_faults();
    server.wait_until(|server| server.keys().len() == 4 && client.counters()["memory.used"] == 0);

    server.fault("hold on=get");
    let impatient = client_of(&server, &[("merge.timeout", "50ms")]);
    let error = block_on(impatient.merge(&locations, 0..10)).unwrap_err();
    assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains("merge.timeout"));
    server.wait_until(|_| impatient.counters()["memory.used"] == 0);
}

#[test]
fn bad_merges_and_foreign_packs_are_refused() {
    let [mapped, other] = [(); 2].map(|()| Mapped::new(&[], small_inputs(2, 4), 4));
    let [first, second] = [0, 1].map(|map| mapped.locations[map].clone());
    for (locations, partitions, words) in [
        (vec![], 0..4, "needs a location"),
        (vec![first.clone(), second.clone()], 2..2, "partitions 2..2"),
        (vec![first.clone(), second], 0..5, "has 4"),
        (vec![first.clone(), first.clone()], 0..4, "named twice"),
        (vec![first, other.locations[1].clone()], 0..4, "not of one shuffle"),
        (other.locations.clone(), 0..4, "outside the configured roots"),
    ] {
        let error = block_on(mapped.job.client.merge(&locations, partitions)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.to_string().contains(words), "{error}");
    }
    let error = mapped.job.tracker.register_pack(&other.merge(0..2, 0..4)).unwrap_err();
    assert!(error.to_string().contains("another application"), "{error}");
}

#[test]
fn too_many_extents_for_the_budget_are_refused() {
    let input: Input = (0..20_000).map(|partition| (partition, Vec::new())).collect();
    let mapped = Mapped::new(&[("memory", "8m")], vec![input; 2], 20_000);
    let error = block_on(mapped.job.client.merge(&mapped.locations, 0..20_000)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded, "{error}");
    mapped.merge(0..2, 0..10_000);
}

#[test]
fn packs_are_kept_in_snapshots_and_deleted_with_their_shuffle() {
    let mut mapped = Mapped::new(&[], small_inputs(20, 10), 10);
    let packs: Vec<_> = (0..10).map(|first| mapped.merge(0..20, first..first + 1)).collect();
    mapped.job.tracker.register_pack(&packs[0]).unwrap();
    let snapshot = mapped.job.tracker.snapshot().unwrap();
    mapped.job.tracker = Tracker::restore(&mapped.job.client, &snapshot).unwrap();
    assert_eq!(mapped.job.tracker.packs(0).unwrap(), packs);
    assert_eq!(mapped.check(3..4), 1);
    block_on(mapped.job.tracker.delete_shuffle(0)).unwrap();
    assert_eq!(files(mapped.job.root.path()), [] as [PathBuf; 0]);
}

#[test]
fn retiring_a_root_forgets_its_packs() {
    let mapped = Mapped::new(&[], small_inputs(4, 10), 10);
    mapped.merge(0..4, 0..10);
    let (old, new) = (mapped.job.root.path(), tempfile::tempdir().unwrap());
    let mover = client_on(new.path(), &[("draining-root", old.to_str().unwrap())]);
    let tracker = Tracker::restore(&mover, &mapped.job.tracker.snapshot().unwrap()).unwrap();
    assert_eq!(tracker.packs(0).unwrap().len(), 1);
    block_on(tracker.relocate()).unwrap();
    assert_eq!(tracker.packs(0).unwrap(), []);
}
