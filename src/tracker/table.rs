//! The registered shuffles and outputs. No I/O.

use std::collections::BTreeMap;

use super::packs::Packs;
use super::proposals::Proposals;
use crate::base::error::{Error, MapAttempt, Result};
use crate::format::location::Location;
use crate::format::shuffle::Shuffle;
use crate::format::snapshot::MapOutput;

#[derive(Default)]
pub(super) struct Table {
    pub shuffles: BTreeMap<u32, ShuffleEntry>,
    /// Whether a snapshot's name is in use. It is here to be under the lock that rules the lease.
    pub has_saved: bool,
}

/// A shuffle and all that is registered for it.
pub(super) struct ShuffleEntry {
    pub shuffle: Shuffle,
    /// By map.
    pub outputs: BTreeMap<u32, MapOutput>,
    pub packs: Packs,
    pub proposals: Proposals,
}

/// Lost, not invalid: a task that reads a released shuffle must have its maps run again.
fn unregistered(shuffle: u32) -> Error {
    Error::lost(format!("shuffle {shuffle} is not registered, or has been deleted"))
}

impl Table {
    pub(super) fn get(&self, shuffle: u32) -> Result<&ShuffleEntry> {
        self.shuffles.get(&shuffle).ok_or_else(|| unregistered(shuffle))
    }

    pub(super) fn get_mut(&mut self, shuffle: u32) -> Result<&mut ShuffleEntry> {
        self.shuffles.get_mut(&shuffle).ok_or_else(|| unregistered(shuffle))
    }

    /// Adds a shuffle, or grows one. Returns it as it now stands.
    pub(super) fn add_shuffle(&mut self, shuffle: Shuffle) -> Result<Shuffle> {
        let (id, partitions) = (shuffle.id(), shuffle.partitions());
        let new = || {
            let (outputs, packs, proposals) = Default::default();
            ShuffleEntry { shuffle: shuffle.clone(), outputs, packs, proposals }
        };
        let known = &mut self.shuffles.entry(id).or_insert_with(new).shuffle;
        if known.partitions() != partitions || known.maps() > shuffle.maps() {
            return Err(Error::invalid(format!(
                "shuffle {id} is registered with {} maps and {} partitions, not {} and \
                 {partitions}; only its maps can grow",
                known.maps(),
                known.partitions(),
                shuffle.maps(),
            )));
        }
        let takes_unsigned_outputs = known.takes_unsigned_outputs;
        *known = shuffle;
        known.takes_unsigned_outputs = takes_unsigned_outputs;
        Ok(known.clone())
    }

    /// The shuffle that `location` belongs to.
    pub(super) fn entry_for(&mut self, location: &Location) -> Result<&mut ShuffleEntry> {
        let entry = self.get_mut(location.shuffle())?;
        let shuffle = &entry.shuffle;
        let (id, partitions) = (location.id(), location.0.footer.partitions);
        if id.shuffle != shuffle.key {
            let (theirs, ours) = (id.shuffle.application.name(), shuffle.key.application.name());
            return Err(Error::invalid(format!(
                "{id} belongs to application {theirs}, not {ours}"
            )));
        }
        if partitions != shuffle.partitions() {
            let expected = shuffle.partitions();
            return Err(Error::invalid(format!(
                "{id} has {partitions} partitions, not {expected}"
            )));
        }
        shuffle.check_map(location.map())?;
        Ok(entry)
    }

    /// The output at `location`, unless it has been replaced or unregistered.
    pub(super) fn still_at(&mut self, location: &Location) -> Option<&mut MapOutput> {
        let output = self.entry_for(location).ok()?.outputs.get_mut(&location.map())?;
        (output.location == *location).then_some(output)
    }
}

impl ShuffleEntry {
    /// Records an output in place of any other.
    pub(super) fn insert(&mut self, output: MapOutput) {
        self.proposals.note(output.location.map());
        self.outputs.insert(output.location.map(), output);
    }

    pub(super) fn location(&self, map: u32) -> Result<&Location> {
        self.shuffle.check_map(map)?;
        self.outputs.get(&map).map(|output| &output.location).ok_or_else(|| {
            let id = self.shuffle.id();
            Error::lost(format!("map {map} of shuffle {id} has no registered output"))
                .with_output(id, MapAttempt { map, attempt: 0 })
        })
    }

    pub(super) fn locations(&self) -> impl Iterator<Item = &Location> {
        self.outputs.values().map(|output| &output.location)
    }
}
