//! Reads from a pack what would have been read from its maps' objects.
//!
//! A pack *takes over* selections from the maps, and gives back what it has not delivered if it
//! fails. So each extent is in one place at a time, whatever the plan says about packs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::lookup::Found;
use super::source::{Source, Stored, Wanted};
use super::window::Piece;
use crate::format::digest::Digest;
use crate::format::pack::PackPart;
use crate::format::plan::Selection;
use crate::format::section::{self, Cell, Section};
use crate::format::wire::{Parsed, ensure};

/// What a pack has taken over from one of its members.
pub(super) struct Taken {
    pub member: u32,
    pub source: Arc<Source>,
    pub selection: Selection,
}

struct PackRead {
    stored: Stored,
    /// By rising member.
    taken: Vec<Taken>,
    is_abandoned: AtomicBool,
}

/// A section that is still to be read.
pub(super) struct PackedSection {
    pack: Arc<PackRead>,
    pub section: Section,
    digest: Option<Digest>,
    /// Where it starts in its window's buffer.
    pub position: usize,
}

/// What a section has for this reader.
#[derive(Default)]
pub(super) struct Opened {
    /// They keep their places in the maps' objects, where any refetch goes.
    pub pieces: Vec<Piece>,
    /// Cells that were too large to copy.
    pub elsewhere: Vec<Found>,
}

impl PackedSection {
    pub(super) fn all(stored: Stored, taken: Vec<Taken>, part: &PackPart) -> Vec<Self> {
        let pack = Arc::new(PackRead { stored, taken, is_abandoned: AtomicBool::new(false) });
        let packed = |(number, &section): (usize, &Section)| {
            let digest = part.digests.as_ref().map(|digests| digests[number]);
            Self { pack: pack.clone(), section, digest, position: 0 }
        };
        part.sections.iter().enumerate().map(packed).collect()
    }

    pub(super) fn stored(&self) -> &Stored {
        &self.pack.stored
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.pack.is_abandoned.load(Relaxed)
    }

    /// Gives all of the section or none of it. `buffer` is its window's.
    pub(super) fn open(&self, buffer: &[u8]) -> Parsed<Opened> {
        let bytes = &buffer[self.position..][..self.section.length as usize];
        let (mut opened, taken) = (Opened::default(), &self.pack.taken);
        let cells = self.section.open(bytes)?;
        let is_genuine = self.digest.is_none_or(|digest| digest == section::digest_of(&cells));
        ensure(is_genuine, "a section fails authentication")?;
        for Cell { member, mut extents, blocks_at } in cells {
            let Ok(index) = taken.binary_search_by_key(&member, |taken| taken.member) else {
                continue;
            };
            let Taken { source, selection, .. } = &taken[index];
            let Some(blocks_at) = blocks_at else {
                extents.retain(|extent| selection.contains(extent));
                opened.elsewhere.push(Found { source: source.clone(), extents });
                continue;
            };
            let mut position = self.position + blocks_at;
            for rest in extents {
                if selection.contains(&rest) {
                    let source = source.clone();
                    opened.pieces.push(Piece { source, rest, position, refetches: 0 });
                }
                position += rest.length as usize;
            }
        }
        Ok(opened)
    }

    /// Gives up the pack, of which this must be the first section not opened. Returns what is
    /// left to read from the maps' objects, unless it had been given up already.
    pub(super) fn abandon(&self) -> Option<Vec<Wanted>> {
        if self.pack.is_abandoned.swap(true, Relaxed) {
            return None;
        }
        let start = self.section.start;
        let rest = |Taken { member, source, selection }: &Taken| {
            let first = start.partition.saturating_add((*member < start.member).into());
            let selections = vec![selection.within(&(first..u32::MAX))];
            Wanted { source: source.clone(), selections }
        };
        Some(self.pack.taken.iter().map(rest).collect())
    }
}
