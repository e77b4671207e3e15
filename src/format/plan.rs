//! What a reduce task is to read.

use std::ops::Range;

use super::envelope::Envelope;
use super::index::{self, Directory, Extent};
use super::object::Object;
use super::shuffle::ShuffleKey;
use super::wire::{Input, Parsed, Put, ensure};
use crate::error::{MapAttempt, Result};

const ENVELOPE: Envelope = Envelope { magic: *b"DVPL", name: "plan" };
const EXTENTS: u8 = 0;
const PAGES: u8 = 1;

/// Names exactly which records of which map attempts to read. It holds no secret, and its size
/// grows with its maps, not with the partitions that it leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub(crate) shuffle: ShuffleKey,
    pub(crate) parts: Vec<Part>,
}

/// What to read from one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub object: Object,
    pub root: u32,
    pub selection: Selection,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    /// In partition order.
    Extents(Vec<Extent>),
    /// The extents are still to be looked up, in these pages of the object's index.
    Pages { partitions: Range<u32>, directory: Directory },
}

impl Selection {
    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Extents(extents) if extents.is_empty())
    }

    /// How much of the index must be read first.
    pub(crate) fn index_bytes(&self) -> usize {
        match self {
            Self::Extents(_) => 0,
            Self::Pages { directory, .. } => directory.bytes(),
        }
    }

    fn stored_bytes(&self) -> Option<u64> {
        match self {
            Self::Extents(extents) => Some(extents.iter().map(|e| u64::from(e.length)).sum()),
            Self::Pages { .. } => None,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Extents(extents) => {
                let mut bytes = Vec::new();
                index::write_extents(extents, &mut bytes);
                out.push(EXTENTS);
                out.string(&bytes);
            }
            Self::Pages { partitions, directory } => {
                out.push(PAGES);
                out.varint(partitions.start);
                out.varint(partitions.end);
                directory.write(out);
            }
        }
    }

    fn read(input: &mut Input<'_>) -> Parsed<Self> {
        match input.byte()? {
            EXTENTS => Ok(Self::Extents(index::all_extents(input.string()?)?)),
            PAGES => {
                let partitions = input.varint()?..input.varint()?;
                let directory = Directory::read(input)?;
                ensure(!directory.pages.is_empty(), "it names no index page")?;
                Ok(Self::Pages { partitions, directory })
            }
            _ => Err("it needs a newer release of Dovetail".into()),
        }
    }
}

impl Plan {
    /// The map attempts that the plan reads. Maps known to have nothing for it are left out.
    pub fn attempts(&self) -> Vec<MapAttempt> {
        let reads = self.parts.iter().filter(|part| !part.selection.is_empty());
        reads.map(|part| part.object.id.output).collect()
    }

    /// The same plan, less everything from these maps.
    pub fn without(&self, maps: &[u32]) -> Self {
        let mut maps = maps.to_vec();
        maps.sort_unstable();
        let is_kept = |part: &&Part| maps.binary_search(&part.object.id.output.map).is_err();
        let mut parts: Vec<_> = self.parts.iter().filter(is_kept).cloned().collect();
        // Even a plan with no records must lead to the schema.
        if parts.is_empty()
            && let Some(part) = self.parts.iter().find(|part| part.object.attachment.is_some())
        {
            parts.push(Part { selection: Selection::Extents(Vec::new()), ..part.clone() });
        }
        Self { shuffle: self.shuffle.clone(), parts }
    }

    /// The exact length of the blocks that the plan reads, or `None` if some index must be read
    /// to know it. The pieces from [`Client::split`](crate::Client::split) always know.
    pub fn stored_bytes(&self) -> Option<u64> {
        self.parts.iter().map(|part| part.selection.stored_bytes()).sum()
    }

    /// Serialises the plan, for another process.
    pub fn to_bytes(&self) -> Vec<u8> {
        ENVELOPE.seal(|out| {
            self.shuffle.write(out);
            out.count(self.parts.len());
            for part in &self.parts {
                part.object.write(out);
                out.fixed32(part.root);
                part.selection.write(out);
            }
            out.end_fields();
        })
    }

    /// Parses what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ENVELOPE.open_argument(bytes, |input| {
            let shuffle = ShuffleKey::read(input)?;
            let parts = input.list(|input| {
                let (object, root) = (Object::read(&shuffle, input)?, input.fixed32()?);
                Ok(Part { object, root, selection: Selection::read(input)? })
            })?;
            input.no_fields()?;
            Ok(Self { shuffle, parts })
        })
    }
}
