//! Which merges the tracker proposes, and when.

use dovetail::Merge;

use super::*;
use crate::support::forge::with_map;

/// A folder, priced as if it were an object store.
const REMOTE: (&str, &str) = ("cost.latency", "30ms");

/// A shuffle whose maps all look like map 0, which has one record of `block` bytes a partition.
struct Alike {
    job: Job,
    first: Vec<u8>,
    maps: u32,
}

impl Alike {
    fn new(settings: &[(&str, &str)], maps: u32, partitions: u32, block: usize) -> Self {
        let (job, mut random) = (Job::new(settings), fastrand::Rng::with_seed(1));
        let input = (0..partitions).map(|to| (to, random_bytes(&mut random, block))).collect();
        let shuffle = job.shuffle(maps, partitions);
        let first = write(&job.client, &shuffle, 0, 0, Default::default(), &input).location;
        Self { job, first: first.to_bytes(), maps }
    }

    fn commit(&self, map: u32) {
        let location = Location::from_bytes(&with_map(&self.first, map)).unwrap();
        self.job.tracker.register(&location, b"").unwrap();
    }

    /// Asks once after each commit, as an engine does.
    fn stage(&self, readers: u32) -> Vec<Merge> {
        let ask = |map| {
            self.commit(map);
            self.job.tracker.propose_merge(0, readers).unwrap()
        };
        (0..self.maps).filter_map(ask).collect()
    }
}

/// How many objects the reader of a partition must ask, given that no map is in two merges.
fn objects_for(partition: u32, maps: u32, merges: &[Merge]) -> usize {
    let holding: Vec<_> = merges.iter().filter(|one| one.partitions.contains(&partition)).collect();
    let mut packed: Vec<_> =
        holding.iter().flat_map(|one| &one.locations).map(Location::map).collect();
    packed.sort_unstable();
    assert!(packed.is_sorted_by(|a, b| a < b), "a map is merged twice");
    holding.len() + maps as usize - packed.len()
}

#[test]
fn small_blocks_are_merged_by_the_last_commit() {
    let merges = Alike::new(&[REMOTE], 400, 400, 100).stage(400);
    assert_eq!(merges.len(), 8);
    assert_eq!(objects_for(0, 400, &merges), 8);
}

#[test]
fn a_large_group_is_cut_into_bounded_merges_that_the_remaining_commits_can_do() {
    for maps in [400, 437, 1000] {
        let alike = Alike::new(&[REMOTE, ("merge.size", "8m")], maps, 400, 1000);
        let merges = alike.stage(400);
        assert_eq!(alike.job.tracker.propose_merge(0, 400).unwrap(), None);
        let bytes = |merge: &Merge| merge.locations.len() * merge.partitions.len() * 1000;
        assert!(merges.iter().all(|merge| bytes(merge) <= 8 << 20));
        assert!(bytes(merges.last().unwrap()) <= 2 << 20, "the stage waits for this one");
        for partition in [0, 199, 399] {
            assert!(objects_for(partition, maps, &merges) <= maps as usize / 20);
        }
    }
}

#[test]
fn merges_can_all_be_asked_for_after_the_stage() {
    let alike = Alike::new(&[REMOTE], 200, 400, 100);
    (0..200).for_each(|map| alike.commit(map));
    alike.job.tracker.unregister(0, 7, 0).unwrap();
    alike.commit(7);
    let merges: Vec<_> =
        std::iter::from_fn(|| alike.job.tracker.propose_merge(0, 400).unwrap()).collect();
    assert_eq!(objects_for(0, 200, &merges), 8);
}

#[test]
fn large_blocks_few_blocks_folders_and_off_are_left_alone() {
    let left_alone = |settings: &[_], maps, partitions, block, readers, may_merge| {
        let alike = Alike::new(settings, maps, partitions, block);
        assert_eq!(alike.job.tracker.may_merge(0).unwrap(), may_merge, "{settings:?}");
        assert_eq!(alike.stage(readers), [], "{settings:?}");
    };
    left_alone(&[REMOTE], 400, 40, 128 << 10, 40, true);
    left_alone(&[REMOTE], 16, 200, 100, 200, false);
    left_alone(&[REMOTE], 400, 400, 100, 4, true);
    left_alone(&[], 400, 400, 100, 400, false);
    left_alone(&[REMOTE, ("merge", "false")], 400, 400, 100, 400, false);
    left_alone(&[REMOTE, ("cost.put", "$100")], 400, 400, 100, 400, true);
    left_alone(&[REMOTE, ("cost.bandwidth", "64 kB/s")], 400, 400, 100, 400, true);
}

#[test]
fn a_slower_store_makes_larger_blocks_worth_merging() {
    assert_ne!(Alike::new(&[("cost.latency", "200ms")], 400, 40, 128 << 10).stage(40), []);
}

#[test]
fn what_is_packed_already_is_not_proposed_after_a_restore() {
    let mapped = Mapped::new(&[("merge", "always")], small_inputs(6, 10), 10);
    mapped.merge(0..4, 0..10);
    let snapshot = mapped.job.tracker.snapshot().unwrap();
    let tracker = Tracker::restore(&mapped.job.client, &snapshot).unwrap();
    assert_eq!(tracker.propose_merge(0, 10).unwrap().unwrap().locations, mapped.locations[4..]);
    assert_eq!(tracker.propose_merge(0, 10).unwrap(), None);
}

#[test]
fn wrong_merge_settings_are_refused_by_name() {
    for (name, value) in [
        ("merge", "sometimes"),
        ("merge.size", "512"),
        ("merge.timeout", "60"),
        ("cost.get", "-1"),
        ("cost.put", "NaN"),
        ("cost.bandwidth", "800Mb/s"),
    ] {
        let error = Client::new([("root", "/tmp/unused"), (name, value)]).unwrap_err();
        assert!(error.to_string().contains(&format!("`{name}`")), "{error}");
    }
}
