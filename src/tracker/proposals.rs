//! Forms groups of maps as they commit, and cuts each into merges. No I/O.
//!
//! The engine is taken to run one merge after each commit. So groups shrink towards the end of the
//! stage, where ever fewer commits are left to do them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::cost::{LARGEST_GROUP, Model, Weight};
use super::packs::Packs;
use crate::format::location::Location;
use crate::format::pack::Member;
use crate::format::snapshot::MapOutput;
use crate::merge::Merge;

#[derive(Default)]
pub(super) struct Proposals {
    /// Maps that have been registered since the last proposal.
    fresh: BTreeSet<u32>,
    /// Maps that are worth merging, and in no group yet.
    waiting: BTreeMap<u32, Weight>,
    /// Merges that have not been handed out.
    queued: VecDeque<(Arc<[Location]>, Range<u32>)>,
}

/// What proposals are made from.
pub(super) struct Facts<'a> {
    pub model: Model<'a>,
    pub outputs: &'a BTreeMap<u32, MapOutput>,
    pub packs: &'a Packs,
    pub commits_to_come: u32,
    /// If so, all of them can do merges, so these are cut small whatever is to come.
    pub are_readers_waiting: bool,
    pub partitions: u32,
}

impl Proposals {
    /// Notes that a map has a new output.
    pub(super) fn note(&mut self, map: u32) {
        self.waiting.remove(&map);
        self.fresh.insert(map);
    }

    pub(super) fn next(&mut self, facts: &Facts<'_>) -> Option<Merge> {
        for map in std::mem::take(&mut self.fresh) {
            let weight = facts.outputs.get(&map).and_then(|one| facts.model.weigh(&one.location));
            self.waiting.extend(weight.map(|weight| (map, weight)));
        }
        loop {
            while self.queued.is_empty() {
                self.form_group(facts)?;
            }
            let (group, partitions) = self.queued.pop_front()?;
            let locations: Vec<_> = group.iter().filter_map(|one| facts.current(one)).collect();
            if locations.len() > 1 {
                return Some(Merge { locations, partitions });
            }
        }
    }

    /// Takes some waiting maps, and queues their merges if they pay. `None` means: wait for more.
    fn form_group(&mut self, facts: &Facts<'_>) -> Option<()> {
        let Facts { model, commits_to_come, partitions, .. } = facts;
        self.waiting.first_key_value()?;
        let size = model.group_size(&self.waiting.values().take(LARGEST_GROUP).sum());
        let weight: Weight = self.waiting.values().take(size).sum();
        let is_last = self.waiting.len() + *commits_to_come as usize <= 2 * size
            && self.waiting.len() <= size;
        let mut merges = model.merges(&weight, is_last);
        // Half of the commits to come are left for the maps that commit meanwhile.
        let is_late = *commits_to_come == 0 || (merges > 1 && 2 * merges >= *commits_to_come);
        if self.waiting.len() < size && !is_late {
            return None;
        }
        if !facts.are_readers_waiting {
            merges = merges.min(commits_to_come + 1).max(model.merges(&weight, false));
        }

        let maps: Vec<u32> = self.waiting.keys().take(size).copied().collect();
        let group: Arc<[Location]> = maps.iter().filter_map(|&map| facts.unpacked(map)).collect();
        if group.len() < maps.len() {
            // Some were unregistered or merged meanwhile. The others wait for a full group.
            for map in maps.iter().filter(|&&map| facts.unpacked(map).is_none()) {
                self.waiting.remove(map);
            }
            return Some(());
        }
        if model.pays(&weight, merges) {
            let bound = |merge| (u64::from(*partitions) * merge / u64::from(merges)) as u32;
            let ranges = (0..merges.into()).map(|merge| bound(merge)..bound(merge + 1));
            self.queued.extend(ranges.map(|range| (group.clone(), range)));
        } else if maps.len() < size {
            return None;
        }
        for map in maps {
            self.waiting.remove(&map);
        }
        Some(())
    }
}

impl Facts<'_> {
    /// Where the same output is now, unless it has been replaced or unregistered.
    fn current(&self, location: &Location) -> Option<Location> {
        let registered = &self.outputs.get(&location.map())?.location;
        (registered.id() == location.id()).then(|| registered.clone())
    }

    fn unpacked(&self, map: u32) -> Option<Location> {
        let location = &self.outputs.get(&map)?.location;
        (!self.packs.have(Member::of(location.id()))).then(|| location.clone())
    }
}
