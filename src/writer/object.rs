//! Assembles the object: runs, then the index, then the footer. All of it blocks on I/O.

use std::sync::Arc;

use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::chunks::{ChunkReader, ChunkWriter};
use super::destination::Destination;
use super::series::{Frame, SeriesReader, SeriesWriter};
use super::spill::Spills;
use crate::base::error::Result;
use crate::base::limits::{self, MAX_INDEX_BYTES, MIB};
use crate::codec::Signer;
use crate::format::footer::Footer;
use crate::format::index::{Directory, Extent, PartitionSize};
use crate::format::location::{Location, Placement};
use crate::format::object::{Attachment, Object};
use crate::memory::{Account, CHUNK_BYTES, Charge, Turn};

/// Work can be split, and reads must be sized, at extents.
const EXTENT_TARGET_BYTES: u32 = MIB as u32;

/// Series in memory, oldest first.
pub(super) type Held = Vec<Vec<Bytes>>;

fn readers(held: Held) -> Vec<Box<dyn SeriesReader>> {
    held.into_iter().map(|chunks| Box::new(ChunkReader::new(chunks)) as _).collect()
}

/// The memory that it takes to join series into a run: each keeps a chunk that is partly copied.
pub(super) fn bytes_to_join(held: &Held) -> usize {
    let first_chunks = held.iter().filter_map(|chunks| chunks.first()).map(Bytes::len);
    first_chunks.sum::<usize>() + CHUNK_BYTES + CHUNK_BYTES / 2
}

/// How much of a run may be under way to the store.
pub(super) struct Window {
    pub bytes: usize,
    /// Whether the writer's grant covers the run, which then needs no turn.
    pub is_covered: bool,
}

/// What the footer and location say beyond what was written.
pub(super) struct Description {
    pub object: Object,
    /// Present if the object is encrypted.
    pub signer: Option<Signer>,
    pub partitions: u32,
    pub attachment_hash: Option<u64>,
    pub has_columns: bool,
    /// The largest index that the location should carry.
    pub inline_index_bytes: usize,
    /// The largest object that the location should hold in place of the store.
    pub inline_bytes: u64,
}

pub(super) struct Stored {
    pub location: Location,
    pub sizes: Vec<PartitionSize>,
    pub spilled_bytes: u64,
}

pub(super) struct ObjectWriter {
    spills: Spills,
    runs: Runs,
    account: Arc<Account>,
    cancel: CancellationToken,
}

impl ObjectWriter {
    pub(super) fn new(
        destination: Destination,
        spills: Spills,
        account: &Arc<Account>,
        cancel: &CancellationToken,
    ) -> Self {
        let runs = Runs {
            destination,
            chunks: ChunkWriter::new(account),
            keeps_chunks: false,
            length: 0,
            extents: Vec::new(),
            extents_charge: Charge::new(account, 0),
        };
        Self { spills, runs, account: account.clone(), cancel: cancel.clone() }
    }

    pub(super) fn spill(&mut self, held: Held) -> Result<()> {
        self.spills.add(readers(held))
    }

    /// Uploads all that is spilled or held as one run.
    pub(super) fn run(&mut self, held: Held, window: Window) -> Result<()> {
        let _turn = self.make_room(&held, window)?;
        self.spills.drain(readers(held), &mut self.runs)?;
        // An open chunk would take most of a floor.
        self.runs
            .chunks
            .take_all()?
            .into_iter()
            .try_for_each(|last| self.runs.destination.write(last))
    }

    /// Waits for the memory to upload a run, and sets the upload's window to match.
    fn make_room(&mut self, held: &Held, window: Window) -> Result<Option<Turn>> {
        let is_behind = self.runs.destination.is_behind();
        let upload = &mut self.runs.destination.upload;
        upload.set_window(window.bytes);
        if window.is_covered {
            return Ok(None);
        }
        let (spilled, to_read) = self.spills.backlog();
        let buffers = to_read + bytes_to_join(held);
        // Only what comes from the disk is new in memory.
        let under_way =
            |window: usize| if is_behind { 0 } else { spilled.min(window as u64) as usize };
        let wanted = upload.bytes_held_with(0)..=upload.bytes_held_with(window.bytes);
        let wanted = buffers + under_way(*wanted.start())..=buffers + under_way(*wanted.end());
        let turn = Turn::take(&self.account, wanted.clone(), || self.cancel.is_cancelled())?;
        if turn.bytes() < *wanted.end() {
            upload.set_window(turn.bytes() - buffers);
        }
        Ok(Some(turn))
    }

    /// Uploads the last run and commits. With `at_once`, the store gets it all in one call.
    pub(super) fn finish(
        &mut self,
        held: Held,
        window: Window,
        at_once: bool,
        description: Description,
    ) -> Result<Stored> {
        let in_memory: u64 = held.iter().flatten().map(|chunk| chunk.len() as u64).sum();
        // A series is longer than its blocks, by a frame for each.
        let may_be_inline = at_once && in_memory <= 2 * description.inline_bytes;
        let bytes = in_memory + self.spills.backlog().0;
        let is_behind = !may_be_inline && self.runs.destination.hold_back(bytes);
        self.runs.keeps_chunks = at_once && !is_behind;
        let turn = self.make_room(&held, window)?;
        self.spills.drain(readers(held), &mut self.runs)?;
        let Description { mut object, signer, partitions, attachment_hash, .. } = description;
        let mut extents = std::mem::take(&mut self.runs.extents);
        extents.sort_by_key(|extent| extent.partition);
        let attached = extents.split_off(extents.partition_point(|e| e.partition < partitions));
        let has_columns = description.has_columns;
        object.attachment =
            attachment_hash.map(|hash| Attachment { hash, extents: attached, has_columns });
        let sizes = sizes(&object, &extents);

        let (directory, index) = Directory::build(&extents, self.runs.length);
        limits::check("bytes in an index", index.len(), MAX_INDEX_BYTES)?;
        let mut footer = Footer { object, partitions, index: directory, signature: None };
        if let Some(signer) = signer {
            footer.index.add_digests(&index);
            footer.signature = Some(signer.sign(&footer.signed_bytes()));
        }
        let tail = footer.to_tail();
        let object_length = footer.index.end() + tail.len() as u64;
        let is_inline = may_be_inline && object_length <= description.inline_bytes;
        let carries_index = is_inline || index.len() <= description.inline_index_bytes;
        let carried_index = carries_index.then(|| index[..].into());

        let mut last = self.runs.chunks.take_all()?;
        let blocks = is_inline.then(|| last.concat().into());
        if !is_inline {
            if may_be_inline {
                self.runs.destination.hold_back(object_length);
            }
            last.extend([index, tail].map(Bytes::from).into_iter().filter(|it| !it.is_empty()));
            self.runs.destination.finish(last)?;
        }
        drop(turn);
        self.runs.destination.join_backlog()?;
        self.runs.extents_charge.set(0);
        let (root, index) = (self.runs.destination.upload.root().id(), carried_index);
        Ok(Stored {
            location: Location::new(Placement { footer, root, object_length, index, blocks }),
            sizes,
            spilled_bytes: self.spills.bytes_written,
        })
    }

    pub(super) fn into_destination(self) -> Destination {
        self.runs.destination
    }

    pub(super) fn abort(self) {
        self.into_destination().abort();
    }
}

fn sizes(object: &Object, extents: &[Extent]) -> Vec<PartitionSize> {
    let partitions = extents.chunk_by(|a, b| a.partition == b.partition);
    let total = |extents: &[Extent]| {
        let mut size = PartitionSize::default();
        extents.iter().for_each(|extent| size.add(object, extent));
        size
    };
    partitions.map(total).collect()
}

/// Sends blocks to the store, and notes where each went.
struct Runs {
    destination: Destination,
    chunks: ChunkWriter,
    keeps_chunks: bool,
    length: u64,
    extents: Vec<Extent>,
    extents_charge: Charge,
}

impl SeriesWriter for Runs {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.chunks.write(bytes)?;
        if self.keeps_chunks {
            return Ok(());
        }
        self.chunks.take_full().try_for_each(|chunk| self.destination.write(chunk))
    }

    fn begin_block(&mut self, frame: &Frame) -> Result<()> {
        let block = Extent {
            partition: frame.partition,
            offset: self.length,
            length: frame.length,
            first_ordinal: frame.ordinal,
            blocks: 1,
            records: frame.records.into(),
            record_bytes: frame.record_bytes.into(),
        };
        self.length = block.end();
        match self.extents.last_mut() {
            Some(last)
                if last.partition == block.partition
                    && !(last.is_fragment() || block.is_fragment())
                    && last.length.saturating_add(block.length) <= EXTENT_TARGET_BYTES =>
            {
                last.length += block.length;
                last.blocks += 1;
                last.records += block.records;
                last.record_bytes += block.record_bytes;
            }
            _ => {
                self.extents.push(block);
                self.extents_charge.set(self.extents.capacity() * size_of::<Extent>());
            }
        }
        Ok(())
    }
}
