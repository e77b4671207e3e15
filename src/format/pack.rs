//! A pack: copies of the small blocks of several maps, stored partition by partition.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::digest::{self, Digest};
use super::envelope::Envelope;
use super::object::ObjectId;
use super::section::{self, Section};
use super::shuffle::ShuffleKey;
use super::trailer::Trailer;
use super::wire::{Input, Parsed, Put, ensure};
use crate::base::error::{MapAttempt, Result};

const ENVELOPE: Envelope = Envelope { magic: *b"DVPK", name: "pack" };
const DIGESTS_FIELD: u32 = 2;

/// Where a merge put its result, and what that holds. It holds no secret, and is cheap to clone.
#[derive(Clone, PartialEq, Eq)]
pub struct Pack {
    pub(crate) id: PackId,
    pub(crate) partitions: Range<u32>,
    /// By rising map.
    pub(crate) members: Arc<[Member]>,
    pub(crate) sections: Arc<[Section]>,
    /// One for each section, if any member is signed.
    pub(crate) digests: Option<Arc<[Digest]>>,
}

/// Names a pack's object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackId {
    pub shuffle: ShuffleKey,
    /// The pack lies beside this map's objects, where clean-up finds it.
    pub beside: u32,
    pub nonce: u64,
    pub root: u32,
}

/// The object that some of a pack's blocks were copied from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub output: MapAttempt,
    pub nonce: u64,
}

impl Member {
    pub fn of(id: &ObjectId) -> Self {
        Self { output: id.output, nonce: id.nonce }
    }
}

impl PackId {
    /// The key, relative to the root.
    pub fn key(&self) -> String {
        format!("{}/pack-{:016x}", self.shuffle.key_prefix(self.beside), self.nonce)
    }

    /// Leaves out the shuffle, which a plan states once.
    fn write(&self, out: &mut Vec<u8>) {
        out.varint(self.beside);
        out.fixed64(self.nonce);
        out.fixed32(self.root);
    }

    fn read(shuffle: ShuffleKey, input: &mut Input<'_>) -> Parsed<Self> {
        let (beside, nonce, root) = (input.varint()?, input.fixed64()?, input.fixed32()?);
        Ok(Self { shuffle, beside, nonce, root })
    }
}

impl Pack {
    /// Serialises the pack's location, for another process.
    pub fn to_bytes(&self) -> Vec<u8> {
        ENVELOPE.seal(|out| self.write(out))
    }

    /// Parses what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ENVELOPE.open_argument(bytes, Self::read)
    }

    /// The bytes that follow the sections in the object, so that it describes itself.
    pub(crate) fn to_tail(&self) -> Vec<u8> {
        Trailer::OF_PACK.behind(self.to_bytes())
    }

    /// What a plan needs to read `partitions` from this pack. It has no members yet.
    pub(crate) fn select(&self, partitions: &Range<u32>) -> PackPart {
        let partitions = overlap(&self.partitions, partitions);
        let covering = section::covering(&self.sections, &partitions);
        PackPart {
            id: self.id.clone(),
            sections: self.sections[covering.clone()].to_vec(),
            digests: self.digests.as_ref().map(|digests| digests[covering].to_vec()),
            partitions,
            blocks_end: self.sections.last().map_or(0, Section::end),
            seats: Vec::new(),
        }
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        self.id.shuffle.write(out);
        self.id.write(out);
        write_range(&self.partitions, out);
        out.count(self.members.len());
        for Member { output, nonce } in &*self.members {
            out.varint(output.map);
            out.varint(output.attempt);
            out.fixed64(*nonce);
        }
        section::write_list(&self.sections, out);
        if let Some(digests) = &self.digests {
            out.field(DIGESTS_FIELD, digests.as_flattened());
        }
        out.end_fields();
    }

    pub(crate) fn read(input: &mut Input<'_>) -> Parsed<Self> {
        let id = PackId::read(ShuffleKey::read(input)?, input)?;
        let partitions = read_range(input)?;
        let members = input.list(|input| {
            let output = MapAttempt { map: input.varint()?, attempt: input.varint()? };
            Ok(Member { output, nonce: input.fixed64()? })
        })?;
        let ordered = members.is_sorted_by(|a, b| a.output.map < b.output.map);
        ensure(ordered && !members.is_empty(), "its maps are missing or out of order")?;
        let (sections, mut digests) = (section::read_list(input)?, None);
        input.fields(|tag, value| {
            if tag == DIGESTS_FIELD {
                digests = Some(digest::read_all(value.0, sections.len())?.into());
            }
            Ok(tag == DIGESTS_FIELD)
        })?;
        Ok(Self { id, partitions, members: members.into(), sections: sections.into(), digests })
    }
}

impl fmt::Debug for Pack {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, maps, partitions) = (self.id.key(), self.members.len(), &self.partitions);
        write!(formatter, "Pack({key}: {maps} maps, partitions {partitions:?})")
    }
}

/// A map, and its number among a pack's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub member: u32,
    pub map: u32,
}

/// Tells a reader that a pack has some of what the plan's parts name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackPart {
    pub id: PackId,
    pub partitions: Range<u32>,
    /// All that can hold those partitions.
    pub sections: Vec<Section>,
    /// Of those sections, if the pack has them. A plan holds them in a field of their own.
    pub digests: Option<Vec<Digest>>,
    /// Where the pack's last section ends.
    pub blocks_end: u64,
    /// The members that are the very attempts of the plan, by rising number.
    pub seats: Vec<Seat>,
}

impl PackPart {
    pub fn write(&self, out: &mut Vec<u8>) {
        self.id.write(out);
        write_range(&self.partitions, out);
        section::write_list(&self.sections, out);
        out.varint(self.blocks_end);
        out.count(self.seats.len());
        for Seat { member, map } in &self.seats {
            out.varint(*member);
            out.varint(*map);
        }
    }

    pub fn read(shuffle: &ShuffleKey, input: &mut Input<'_>) -> Parsed<Self> {
        let (id, partitions) = (PackId::read(shuffle.clone(), input)?, read_range(input)?);
        let (sections, blocks_end) = (section::read_list(input)?, input.varint()?);
        let seats =
            input.list(|input| Ok(Seat { member: input.varint()?, map: input.varint()? }))?;
        let ordered = seats.is_sorted_by(|a, b| a.member < b.member);
        ensure(ordered, "a pack's maps are out of order")?;
        Ok(Self { id, partitions, sections, digests: None, blocks_end, seats })
    }
}

/// Empty if the two have nothing in common.
pub fn overlap(a: &Range<u32>, b: &Range<u32>) -> Range<u32> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

fn write_range(range: &Range<u32>, out: &mut Vec<u8>) {
    out.varint(range.start);
    out.varint(range.end);
}

fn read_range(input: &mut Input<'_>) -> Parsed<Range<u32>> {
    let range = input.varint()?..input.varint()?;
    ensure(!range.is_empty(), "a pack has no partitions")?;
    Ok(range)
}
