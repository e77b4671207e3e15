//! The pieces of a pack that are read and verified alone.
//!
//! A **cell** is all that one map has in one partition. A section holds whole cells, each behind
//! its own extents, so that one request brings both the index and the blocks.

use std::ops::Range;

use super::digest::{self, Digest};
use super::index::{self, Extent};
use super::wire::{Input, Parsed, Put, ensure};
use crate::base::crc;
use crate::base::limits::MIB;

/// A section is read whole, so this bounds what a reader must hold.
pub const MAX_SECTION_BYTES: usize = 2 * MIB;
/// A larger cell is worth a request of its own, so a pack only says where it is.
pub const MAX_COPIED_CELL_BYTES: u64 = MIB as u64;

/// A place in a pack's order: by partition, then by member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub partition: u32,
    pub member: u32,
}

/// Where one section is. It holds all the cells from its start up to the next section's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Section {
    pub start: Position,
    pub offset: u64,
    pub length: u32,
    pub checksum: u32,
}

/// A cell as a section has it.
pub struct Cell {
    pub member: u32,
    /// As in the member's own index: the offsets are in the map's object.
    pub extents: Vec<Extent>,
    /// Where the copied blocks start in the section, unless the cell was too large to copy.
    pub blocks_at: Option<usize>,
}

/// The length of the blocks of `extents`.
pub fn stored_bytes(extents: &[Extent]) -> u64 {
    extents.iter().map(|extent| u64::from(extent.length)).sum()
}

/// Writes what goes before a cell's blocks.
pub fn write_cell_head(member: u32, extents: &[Extent], copied: bool, out: &mut Vec<u8>) {
    out.varint(u64::from(member) << 1 | u64::from(copied));
    index::write_extent_string(extents, out);
}

/// The digest of a section: of its bytes without the blocks, which are authenticated as they are
/// decrypted.
pub fn digest_of(cells: &[Cell]) -> Digest {
    let mut heads = Vec::new();
    for Cell { member, extents, blocks_at } in cells {
        write_cell_head(*member, extents, blocks_at.is_some(), &mut heads);
    }
    digest::of(&heads)
}

impl Section {
    pub fn end(&self) -> u64 {
        self.offset + u64::from(self.length)
    }

    /// Verifies all of the section's bytes, and lists its cells.
    pub fn open(&self, bytes: &[u8]) -> Parsed<Vec<Cell>> {
        ensure(crc::of(bytes) == self.checksum, "a section's checksum does not match")?;
        let (mut input, mut cells, mut least) = (Input(bytes), Vec::new(), self.start);
        while !input.is_empty() {
            let head: u32 = input.varint()?;
            let (member, extents) = (head >> 1, index::all_extents(input.string()?)?);
            let partition = extents.first().ok_or("a cell is empty")?.partition;
            let in_order = Position { partition, member } >= least
                && extents.iter().all(|extent| extent.partition == partition);
            ensure(in_order, "its cells are out of order")?;
            least = Position { partition, member: member + 1 };
            let blocks_at = (head & 1 == 1).then_some(bytes.len() - input.0.len());
            if blocks_at.is_some() {
                input.take(stored_bytes(&extents) as usize)?;
            }
            cells.push(Cell { member, extents, blocks_at });
        }
        Ok(cells)
    }
}

/// The sections that can hold cells of `partitions`.
pub fn covering(sections: &[Section], partitions: &Range<u32>) -> Range<usize> {
    if partitions.is_empty() {
        return 0..0;
    }
    let start = Position { partition: partitions.start, member: 0 };
    let first = sections.partition_point(|section| section.start <= start);
    let end = sections.partition_point(|section| section.start.partition < partitions.end);
    first.saturating_sub(1)..end
}

/// Writes the places of sections that follow each other in a pack.
pub fn write_list(sections: &[Section], out: &mut Vec<u8>) {
    out.varint(sections.first().map_or(0, |section| section.offset));
    out.count(sections.len());
    for section in sections {
        out.varint(section.start.partition);
        out.varint(section.start.member);
        out.varint(section.length);
        out.fixed32(section.checksum);
    }
}

pub fn read_list(input: &mut Input<'_>) -> Parsed<Vec<Section>> {
    let mut offset: u64 = input.varint()?;
    ensure(offset < 1 << 62, "a section's offset is out of range")?;
    let sections = input.list(|input| {
        let start = Position { partition: input.varint()?, member: input.varint()? };
        let (length, checksum) = (input.varint()?, input.fixed32()?);
        let section = Section { start, offset, length, checksum };
        let in_range = (1..=MAX_SECTION_BYTES).contains(&(length as usize));
        ensure(in_range, "a section's length is out of range")?;
        offset = section.end();
        Ok(section)
    })?;
    ensure(sections.is_sorted_by(|a, b| a.start < b.start), "its sections are out of order")?;
    Ok(sections)
}
