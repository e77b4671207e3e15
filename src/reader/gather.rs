//! Sorts what some plans name by the object that it is to be read from.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use super::packed::{PackedSection, Taken};
use super::source::{Stored, Wanted};
use crate::base::error::{Error, Result};
use crate::format::pack::{PackPart, Seat};
use crate::format::plan::{Plan, Selection};
use crate::format::shuffle::ShuffleKey;
use crate::resources::Resources;

/// By map, the host's number for the peer that has a copy of its output.
pub(crate) type Holders = HashMap<u32, u32>;

pub(super) struct Gathered<'a> {
    /// By object, in the order of their first mention.
    pub wanted: Vec<Wanted>,
    /// Into `wanted`, by shuffle and map.
    positions: HashMap<(&'a ShuffleKey, u32), usize>,
}

impl<'a> Gathered<'a> {
    pub(super) fn new(resources: &Resources, plans: &'a [Plan], holders: &Holders) -> Result<Self> {
        let (mut wanted, mut positions) = (Vec::new(), HashMap::new());
        let parts = plans.iter().flat_map(|plan| &plan.parts);
        for part in parts.filter(|part| !part.selection.is_empty()) {
            let id = &part.object.id;
            match positions.entry((&id.shuffle, id.output.map)) {
                Entry::Vacant(position) => {
                    position.insert(wanted.len());
                    let peer = holders.get(&id.output.map).copied();
                    wanted.push(Wanted::with_peer(resources, part.clone(), peer)?);
                }
                Entry::Occupied(position) => {
                    let known: &mut Wanted = &mut wanted[*position.get()];
                    let other = &known.source.object.id;
                    if other != id {
                        let message = format!("the plans mix two attempts: {other} and {id}");
                        return Err(Error::invalid(message));
                    }
                    resources.root_of(id, part.root)?;
                    known.add(part);
                }
            }
        }
        Ok(Self { wanted, positions })
    }

    /// Moves to a pack what it has of the maps' selections. Returns the sections to read for them,
    /// which are none if the pack shows that they are empty.
    pub(super) fn take_for(
        &mut self,
        resources: &Resources,
        pack: &'a PackPart,
    ) -> Vec<PackedSection> {
        let Some(root) = resources.stores.by_id(pack.id.root) else { return Vec::new() };
        let take = |&Seat { member, map }| {
            let wanted = &mut self.wanted[*self.positions.get(&(&pack.id.shuffle, map))?];
            // With no digests, the pack could leave out some of a signed object unseen.
            let is_unsafe = wanted.source.object.is_signed() && pack.digests.is_none();
            if is_unsafe || wanted.source.stored.has_shortcut() {
                return None;
            }
            let selection = take_range(&mut wanted.selections, &pack.partitions)?;
            Some(Taken { member, source: wanted.source.clone(), selection })
        };
        let taken: Vec<_> = pack.seats.iter().filter_map(take).collect();
        if taken.is_empty() {
            return Vec::new();
        }
        let (root, key) = (root.clone(), pack.id.key().into());
        let stored = Stored { root, key, blocks_end: pack.blocks_end, shortcut: None };
        PackedSection::all(stored, taken, pack)
    }
}

/// Cuts `range` out of the one selection that touches it. If several do they may overlap, which
/// only a lookup finds out, so they are left alone.
fn take_range(selections: &mut Vec<Selection>, range: &Range<u32>) -> Option<Selection> {
    let mut touching = (0..selections.len()).filter(|&index| selections[index].touches(range));
    let (Some(index), None) = (touching.next(), touching.next()) else { return None };
    let whole = selections.swap_remove(index);
    let rest = [0..range.start, range.end..u32::MAX].map(|side| whole.within(&side));
    selections.extend(rest.into_iter().filter(|side| !side.is_empty()));
    Some(whole.within(range))
}
