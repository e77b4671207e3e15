//! What a reduce task is to read.

use std::ops::Range;

use super::envelope::Envelope;
use super::index::{self, Directory, Extent};
use super::inlined::Inlined;
use super::object::Object;
pub use super::pack::{PackPart, overlap};
use super::section;
use super::shuffle::ShuffleKey;
use super::wire::{Input, Parsed, Put, ensure};
use crate::base::error::{MapAttempt, Result};

const ENVELOPE: Envelope = Envelope { magic: *b"DVPL", name: "plan" };
const EXTENTS: u8 = 0;
const PAGES: u8 = 1;
const INLINED_FIELD: u32 = 1;
const PACKS_FIELD: u32 = 2;
const ENDS_FIELD: u32 = 4;
const DIGESTS_FIELD: u32 = 6;

/// Names exactly which records of which map attempts to read. It holds no secret, and its size
/// grows with its maps, not with the partitions that it leaves out. What it reads from
/// [inline](crate::Location::is_inline) outputs travels in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub(crate) shuffle: ShuffleKey,
    pub(crate) parts: Vec<Part>,
    /// Cheaper ways to read some of the parts, which name the same records without them.
    pub(crate) packs: Vec<PackPart>,
}

/// What to read from one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub object: Object,
    pub root: u32,
    pub selection: Selection,
    /// Where the object's blocks end, or 0 if that is not known. A widened read stops there.
    pub blocks_end: u64,
    pub inlined: Inlined,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// In partition order.
    Extents(Vec<Extent>),
    /// The extents are still to be looked up, in these pages of the object's index.
    Pages { partitions: Range<u32>, directory: Directory },
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Extents(extents) if extents.is_empty())
    }

    /// How much of the index must be read first.
    pub fn index_bytes(&self) -> usize {
        match self {
            Self::Extents(_) => 0,
            Self::Pages { directory, .. } => directory.bytes(),
        }
    }

    /// No fewer than it names.
    pub fn most_extents(&self) -> usize {
        match self {
            Self::Extents(extents) => extents.len(),
            Self::Pages { directory, .. } => directory.most_extents(),
        }
    }

    /// Whether it can name any extent of `range`.
    pub fn touches(&self, range: &Range<u32>) -> bool {
        match self {
            Self::Extents(extents) => !extents_within(extents, range).is_empty(),
            Self::Pages { partitions, .. } => !overlap(partitions, range).is_empty(),
        }
    }

    /// Whether it names this extent of its object.
    pub fn contains(&self, extent: &Extent) -> bool {
        match self {
            Self::Extents(extents) => {
                let partition = extent.partition..extent.partition.saturating_add(1);
                let cell = extents_within(extents, &partition);
                cell.binary_search_by_key(&extent.first_ordinal, |own| own.first_ordinal).is_ok()
            }
            Self::Pages { partitions, .. } => partitions.contains(&extent.partition),
        }
    }

    /// The part of it that lies in `range`.
    pub fn within(&self, range: &Range<u32>) -> Self {
        match self {
            Self::Extents(extents) => Self::Extents(extents_within(extents, range).to_vec()),
            Self::Pages { partitions, directory } => {
                Self::look_up(directory, overlap(partitions, range))
            }
        }
    }

    /// Whatever `directory` has of `partitions`.
    pub fn look_up(directory: &Directory, partitions: Range<u32>) -> Self {
        match directory.narrowed_to(&partitions) {
            None => Self::Extents(Vec::new()),
            Some(directory) => Self::Pages { partitions, directory },
        }
    }

    fn stored_bytes(&self) -> Option<u64> {
        match self {
            Self::Extents(extents) => Some(section::stored_bytes(extents)),
            Self::Pages { .. } => None,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Extents(extents) => {
                out.push(EXTENTS);
                index::write_extent_string(extents, out);
            }
            Self::Pages { partitions, directory } => {
                out.push(PAGES);
                out.varint(partitions.start);
                out.varint(partitions.end);
                directory.write(out);
            }
        }
    }

    fn read(object: &Object, input: &mut Input<'_>) -> Parsed<Self> {
        match input.byte()? {
            EXTENTS => Ok(Self::Extents(index::all_extents(input.string()?)?)),
            PAGES => {
                let partitions = input.varint()?..input.varint()?;
                let directory = Directory::read(input, object.is_signed())?;
                ensure(!directory.pages.is_empty(), "it names no index page")?;
                Ok(Self::Pages { partitions, directory })
            }
            _ => Err("it needs a newer release of Dovetail".into()),
        }
    }
}

fn extents_within<'a>(extents: &'a [Extent], range: &Range<u32>) -> &'a [Extent] {
    let from = &extents[extents.partition_point(|extent| extent.partition < range.start)..];
    &from[..from.partition_point(|extent| extent.partition < range.end)]
}

impl Plan {
    /// A plan that reads from no packs.
    pub(crate) fn of(shuffle: &ShuffleKey, parts: Vec<Part>) -> Self {
        Self { shuffle: shuffle.clone(), parts, packs: Vec::new() }
    }

    /// The map attempts that the plan reads. Maps known to have nothing for it are left out.
    pub fn attempts(&self) -> Vec<MapAttempt> {
        let reads = self.parts.iter().filter(|part| !part.selection.is_empty());
        reads.map(|part| part.object.id.output).collect()
    }

    /// The same plan, less these maps' records. If no map is left, one is still read for the Arrow
    /// schema.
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
        let mut packs = self.packs.clone();
        for pack in &mut packs {
            pack.seats.retain(|seat| maps.binary_search(&seat.map).is_err());
        }
        packs.retain(|pack| !pack.seats.is_empty());
        Self { shuffle: self.shuffle.clone(), parts, packs }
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
            if self.parts.iter().any(|part| !part.inlined.is_empty()) {
                let mut inlined = Vec::new();
                self.parts.iter().for_each(|part| part.inlined.write(&mut inlined));
                out.field(INLINED_FIELD, &inlined);
            }
            if !self.packs.is_empty() {
                let mut packs = Vec::new();
                packs.count(self.packs.len());
                self.packs.iter().for_each(|pack| pack.write(&mut packs));
                out.field(PACKS_FIELD, &packs);
            }
            if self.parts.iter().any(|part| part.blocks_end > 0) {
                let mut ends = Vec::new();
                self.parts.iter().for_each(|part| ends.varint(part.blocks_end));
                out.field(ENDS_FIELD, &ends);
            }
            if self.packs.iter().any(|pack| pack.digests.is_some()) {
                let mut digests = Vec::new();
                for pack in &self.packs {
                    digests.push(pack.digests.is_some().into());
                    digests.extend(pack.digests.iter().flatten().flatten());
                }
                out.field(DIGESTS_FIELD, &digests);
            }
            out.end_fields();
        })
    }

    /// Parses what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ENVELOPE.open_argument(bytes, |input| {
            let shuffle = ShuffleKey::read(input)?;
            let mut parts = input.list(|input| {
                let (object, root) = (Object::read(&shuffle, input)?, input.fixed32()?);
                Ok(Part {
                    selection: Selection::read(&object, input)?,
                    object,
                    root,
                    blocks_end: 0,
                    inlined: Inlined::default(),
                })
            })?;
            let mut packs: Vec<PackPart> = Vec::new();
            input.fields(|tag, mut value| {
                match tag {
                    INLINED_FIELD => {
                        for part in &mut parts {
                            part.inlined = Inlined::read(&mut value)?;
                        }
                    }
                    PACKS_FIELD => packs = value.list(|input| PackPart::read(&shuffle, input))?,
                    ENDS_FIELD => {
                        for part in &mut parts {
                            part.blocks_end = value.varint()?;
                        }
                    }
                    DIGESTS_FIELD => {
                        for pack in &mut packs {
                            if value.byte()? == 1 {
                                let digests = pack.sections.iter().map(|_| value.array());
                                pack.digests = Some(digests.collect::<Parsed<_>>()?);
                            }
                        }
                    }
                    _ => return Ok(false),
                }
                Ok(true)
            })?;
            Ok(Self { shuffle, parts, packs })
        })
    }
}
