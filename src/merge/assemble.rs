//! Uploads gathered blocks as sections. All of it blocks on I/O.

use std::sync::Arc;

use super::gather::{Entry, Gathered};
use super::staging::Staging;
use crate::base::crc;
use crate::base::error::{Error, Result};
use crate::base::limits::{self, KIB};
use crate::format::block::Block;
use crate::format::digest::{self, Digest};
use crate::format::pack::Pack;
use crate::format::section::{self, MAX_COPIED_CELL_BYTES, MAX_SECTION_BYTES, Position, Section};
use crate::memory::{Buffer, ChunkWriter, Role};
use crate::resources::Resources;
use crate::store::Upload;

/// Smaller partitions share a section, so that a pack's location stays small.
const MIN_SECTION_BYTES: usize = 16 * KIB;
/// A section is read whole, so it should fit a reader's floor.
const TARGET_SECTION_BYTES: usize = Role::Reader.floor();

/// Commits the pack that `describe` makes from the sections and their digests.
pub(super) fn store(
    resources: &Resources,
    mut gathered: Gathered,
    upload: &mut Upload,
    has_digests: bool,
    describe: impl FnOnce(Arc<[Section]>, Option<Arc<[Digest]>>) -> Pack,
) -> Result<Pack> {
    gathered.staging.seal()?;
    let account = resources.memory.account();
    upload.set_window(gathered.window);

    let mut sections = Sections {
        upload,
        chunks: ChunkWriter::new(&account),
        list: Vec::new(),
        last_partition: None,
        digests: has_digests.then(Vec::new),
        heads: Vec::new(),
    };
    let mut scratch = Buffer::new(&account, MAX_COPIED_CELL_BYTES as usize)?;
    let mut head = Vec::new();
    let cell_of =
        |entry: &Entry| Position { partition: entry.extent.partition, member: entry.member };
    for cell in gathered.entries.chunk_by(|a, b| cell_of(a) == cell_of(b)) {
        let extents: Vec<_> = cell.iter().map(|entry| entry.extent).collect();
        head.clear();
        section::write_cell_head(cell[0].member, &extents, cell[0].staged_at.is_some(), &mut head);
        let blocks = staged_blocks(&gathered.staging, cell, &mut scratch)?;
        sections.add_cell(cell_of(&cell[0]), &head, blocks)?;
    }
    drop((gathered.entries, gathered.staging, scratch));

    sections.note_digest();
    let pack = describe(sections.list.into(), sections.digests.map(Into::into));
    let mut last = sections.chunks.take_all()?;
    last.push(pack.to_tail().into());
    sections.upload.finish(last)?;
    drop(gathered.turn);
    resources.counters.packs_written.add(1);
    Ok(pack)
}

/// Verified again, since the section's checksum would vouch for whatever the disk gave back.
fn staged_blocks<'a>(staging: &Staging, cell: &[Entry], scratch: &'a mut [u8]) -> Result<&'a [u8]> {
    let mut length = 0;
    for Entry { extent, staged_at, .. } in cell {
        if let Some(position) = staged_at {
            staging.read(*position, &mut scratch[length..][..extent.length as usize])?;
            length += extent.length as usize;
        }
    }
    let mut verified = 0;
    while verified < length {
        let block = Block::open(&mut scratch[verified..length]).map_err(|reason| {
            Error::unavailable(format!("a block came back damaged from `spill.dir`: {reason}"))
        })?;
        verified += block.len();
    }
    Ok(&scratch[..length])
}

/// Sends cells to the store, and notes where each section went.
struct Sections<'a> {
    upload: &'a mut Upload,
    chunks: ChunkWriter,
    list: Vec<Section>,
    last_partition: Option<u32>,
    digests: Option<Vec<Digest>>,
    /// Of the cells in the last section.
    heads: Vec<u8>,
}

impl Sections<'_> {
    /// Called when the last section is complete.
    fn note_digest(&mut self) {
        if let Some(digests) = &mut self.digests
            && !self.heads.is_empty()
        {
            digests.push(digest::of(&self.heads));
        }
        self.heads.clear();
    }

    fn add_cell(&mut self, cell: Position, head: &[u8], blocks: &[u8]) -> Result<()> {
        let bytes = head.len() + blocks.len();
        limits::check(
            "bytes of index for one map's partition in a pack",
            bytes,
            MAX_SECTION_BYTES,
        )?;
        let begins_partition = self.last_partition.replace(cell.partition) != Some(cell.partition);
        let has_room = |open: &mut Section| {
            let length = open.length as usize;
            length + bytes <= TARGET_SECTION_BYTES
                && !(begins_partition && length >= MIN_SECTION_BYTES)
        };
        let mut section = self.list.pop_if(has_room).unwrap_or_else(|| Section {
            // From member 0, or readers of the partition would fetch the section before too.
            start: Position { member: if begins_partition { 0 } else { cell.member }, ..cell },
            offset: self.list.last().map_or(0, Section::end),
            length: 0,
            checksum: 0,
        });
        if section.length == 0 {
            self.note_digest();
        }
        self.heads.extend_from_slice(head);
        for piece in [head, blocks] {
            section.length += piece.len() as u32;
            section.checksum = crc::append(section.checksum, piece);
            self.chunks.write(piece)?;
        }
        self.list.push(section);
        self.chunks.take_full().try_for_each(|chunk| self.upload.write(chunk))
    }
}
