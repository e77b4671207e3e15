//! The cost model: whether a merge pays, and how many maps it should take. `docs/cost.md` explains.

use std::iter::Sum;
use std::time::Duration;

use crate::client::Client;
use crate::format::index::{self, Extent};
use crate::format::location::Location;
use crate::format::section::{MAX_COPIED_CELL_BYTES, stored_bytes};
use crate::format::shuffle::Shuffle;
use crate::settings::{MergeMode, MergeSettings};

const REMOTE_LATENCY: Duration = Duration::from_millis(30);
/// How many requests a task has in flight, of the 48 reads that a client's tasks share by default.
const SIDE_BY_SIDE: f64 = 16.0;
/// A shuffle that is read with no more requests than this is left alone.
const FEW_READS: f64 = 4096.0;
/// A merge waits for indexes, then blocks, then its upload.
const ROUND_TRIPS: f64 = 3.0;
/// With this many groups or more, most merging is done while other maps still run.
const LEAST_GROUPS: f64 = 8.0;
const SMALL_GROUP: f64 = 16.0;
pub(super) const LARGEST_GROUP: usize = 4096;
/// The stage waits for its last merges, so they are this many times smaller.
const LAST_MERGES_DIVISOR: f64 = 8.0;

/// What merging some maps would move, and the requests that reading them unmerged would take.
#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    pub maps: f64,
    bytes: f64,
    extents: f64,
    reads: f64,
    /// What a merge sends to fetch a range of each map.
    fetches: f64,
}

impl<'a> Sum<&'a Self> for Weight {
    fn sum<I: Iterator<Item = &'a Self>>(weights: I) -> Self {
        weights.fold(Self::default(), |a, b| Self {
            maps: a.maps + b.maps,
            bytes: a.bytes + b.bytes,
            extents: a.extents + b.extents,
            reads: a.reads + b.reads,
            fetches: a.fetches + b.fetches,
        })
    }
}

/// The model for one shuffle. Times are in seconds of a task.
pub(super) struct Model<'a> {
    settings: &'a MergeSettings,
    latency: f64,
    part_bytes: f64,
    most_extents: f64,
    maps: f64,
    partitions: f64,
    readers: f64,
}

/// How many bytes arrive in the time that one more request to a remote store would take.
pub(super) fn request_bytes(settings: &MergeSettings) -> f64 {
    let latency = settings.latency.unwrap_or(REMOTE_LATENCY).as_secs_f64();
    latency / SIDE_BY_SIDE * settings.bandwidth as f64
}

impl<'a> Model<'a> {
    pub(super) fn new(client: &'a Client, shuffle: &Shuffle, readers: u32) -> Self {
        let resources = &client.resources;
        let settings = &resources.settings.merge;
        let is_local = resources.writable_roots().all(|root| root.is_file_system());
        let usual_latency = if is_local { Duration::ZERO } else { REMOTE_LATENCY };
        Self {
            settings,
            latency: settings.latency.unwrap_or(usual_latency).as_secs_f64(),
            part_bytes: resources.settings.part_size as f64,
            most_extents: client.merge_quota.for_one_merge() as f64,
            maps: shuffle.maps().into(),
            partitions: shuffle.partitions().into(),
            readers: readers.min(shuffle.partitions()).into(),
        }
    }

    /// For a shuffle of which only so many maps are read from a store.
    pub(super) fn of_only(self, maps: usize) -> Self {
        Self { maps: maps as f64, ..self }
    }

    /// Whether any merge could pay, whatever the sizes of the blocks.
    pub(super) fn may_merge(&self) -> bool {
        match self.settings.mode {
            MergeMode::Off => false,
            MergeMode::Auto => self.latency > 0.0 && self.maps * self.readers > FEW_READS,
            MergeMode::Always => self.maps > 1.0,
        }
    }

    /// One map's weight, unless its blocks are too few or too large to be worth moving.
    pub(super) fn weigh(&self, location: &Location) -> Option<Weight> {
        let (bytes, extents, cells) = self.measure(location).filter(|_| !location.is_inline())?;
        let fetches = if location.0.index.is_some() { 1.0 } else { 2.0 };
        let weight = Weight { maps: 1.0, bytes, extents, reads: cells.min(self.readers), fetches };
        let saves_time = self.request_time(weight.reads - fetches) > self.copy_time(bytes);
        (cells > 0.0 && (saves_time || self.settings.mode == MergeMode::Always)).then_some(weight)
    }

    /// The bytes to copy, the extents, and the cells to copy. They are exact if the location
    /// carries its index, and otherwise follow from the lengths of the blocks and of the index.
    fn measure(&self, location: &Location) -> Option<(f64, f64, f64)> {
        let directory = &location.0.footer.index;
        let Some(index) = &location.0.index else {
            let extents = directory.most_extents() as f64;
            let most = self.partitions + (directory.offset / MAX_COPIED_CELL_BYTES) as f64;
            return Some((
                directory.offset as f64,
                extents.min(most),
                extents.min(self.partitions),
            ));
        };
        let (mut bytes, mut extents, mut cells) = (0, 0, 0);
        for page in &directory.pages {
            let page: Vec<Extent> = index::all_extents(directory.slice(index, page)).ok()?;
            extents += page.len();
            let lengths = page.chunk_by(|a, b| a.partition == b.partition).map(stored_bytes);
            for length in lengths.filter(|&length| length <= MAX_COPIED_CELL_BYTES) {
                (bytes, cells) = (bytes + length, cells + 1);
            }
        }
        Some((bytes as f64, extents as f64, f64::from(cells)))
    }

    /// How many maps like these one merge can take whole. It can always move the bytes of two,
    /// so that merges keep up with commits.
    fn maps_per_merge(&self, like: &Weight, is_last: bool) -> f64 {
        let size = self.settings.size as f64 / if is_last { LAST_MERGES_DIVISOR } else { 1.0 };
        let by_bytes = (size * like.maps / like.bytes).max(2.0);
        by_bytes.min(self.most_extents * like.maps / like.extents)
    }

    /// How many maps like these should form a group. A larger group saves readers more requests,
    /// but takes more merges, each of which fetches from all its maps.
    pub(super) fn group_size(&self, like: &Weight) -> usize {
        let whole = self.maps_per_merge(like, false);
        let best = (self.readers * whole * like.maps / like.fetches).sqrt().max(whole);
        let most = (self.maps / LEAST_GROUPS).clamp(SMALL_GROUP, LARGEST_GROUP as f64);
        best.clamp(2.0, most.ceil()) as usize
    }

    /// Into how many ranges of partitions a group is cut.
    pub(super) fn merges(&self, group: &Weight, is_last: bool) -> u32 {
        (group.maps / self.maps_per_merge(group, is_last)).ceil().clamp(1.0, self.partitions) as u32
    }

    /// Whether doing a group's merges saves both time and money.
    pub(super) fn pays(&self, group: &Weight, merges: u32) -> bool {
        let merges = f64::from(merges);
        let saved_gets = group.reads - group.reads.min(self.readers) - merges * group.fetches;
        let puts = merges + group.bytes / self.part_bytes;
        let time = self.copy_time(group.bytes) + merges * ROUND_TRIPS * self.latency;
        let is_cheaper = saved_gets * self.settings.get_price >= puts * self.settings.put_price;
        let is_worth_it = self.request_time(saved_gets) > time && is_cheaper;
        group.maps > 1.0 && (is_worth_it || self.settings.mode == MergeMode::Always)
    }

    fn request_time(&self, requests: f64) -> f64 {
        requests * self.latency / SIDE_BY_SIDE
    }

    /// Down, and up again.
    fn copy_time(&self, bytes: f64) -> f64 {
        2.0 * bytes / self.settings.bandwidth as f64
    }
}
