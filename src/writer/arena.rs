//! Gathers records as they come, and groups them by partition without moving them.
//!
//! One buffer holds it all, so nothing is sized by the number of partitions: records grow from the
//! front, and an entry for each grows from the back, with as much again kept free for sorting.
//! Once a whole arena of short records has had one length, `Lanes` lays out the next.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::batch::Batch;
use super::lanes::Lanes;
use crate::base::error::Result;
use crate::codec::{CACHE_LINE, Span, prefetch};
use crate::format::block::MAX_BLOCK_BYTES;
use crate::memory::{Account, Buffer};

/// Set in a span's length if the record goes on in the partition's next span.
pub const FRAGMENT: u32 = 1 << 31;
/// What a record takes beside its own bytes.
pub const RECORD_OVERHEAD: usize = size_of::<Entry>() + size_of::<Span>();
/// A counting sort needs a counter for each partition.
const MAX_COUNTED_PARTITIONS: usize = 1 << 18;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    partition: u32,
    length: u32,
}

/// One partition's records: the spans from the end of the group before, up to `end`.
#[derive(Clone, Copy)]
pub struct Group {
    pub partition: u32,
    pub end: u32,
}

/// An arena's records, ready to be encoded.
#[derive(Clone, Copy)]
pub struct Grouped<'a> {
    pub data: &'a [u8],
    pub spans: &'a [Span],
    /// If set, a span holds any number of records of this length. Otherwise it holds one.
    pub record_length: Option<usize>,
}

pub struct Arena {
    buffer: Buffer,
    partitions: usize,
    data_bytes: usize,
    records: usize,
    /// While this is set it has all the records, and the two counts above are zero.
    lanes: Option<Lanes>,
}

impl Arena {
    pub fn new(account: &Arc<Account>, partitions: usize) -> Result<Self> {
        let buffer = Buffer::new(account, 0)?;
        Ok(Self { buffer, partitions, data_bytes: 0, records: 0, lanes: None })
    }

    pub fn capacity(&self) -> usize {
        self.buffer.len()
    }

    /// Whether a record, or a piece of one, of this length can be added.
    pub fn make_room(&mut self, length: usize) -> bool {
        self.lanes.take_if(|lanes| lanes.length() != length && lanes.used() == 0);
        match &self.lanes {
            Some(lanes) => lanes.length() == length && lanes.has_room(self.capacity()),
            None => length + RECORD_OVERHEAD <= self.room(),
        }
    }

    fn room(&self) -> usize {
        self.capacity() - self.data_bytes - self.records * RECORD_OVERHEAD
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.as_ref().map_or(self.records, Lanes::used) == 0
    }

    pub fn clear(&mut self) {
        match &mut self.lanes {
            Some(lanes) => lanes.clear(),
            None => self.lanes = self.only_length().and_then(|length| self.lanes_for(length)),
        }
        (self.data_bytes, self.records) = (0, 0);
    }

    fn only_length(&self) -> Option<usize> {
        let entries: &[Entry] = cast_slice(&self.buffer[self.entries_start()..]);
        let length = entries.first()?.length;
        entries.iter().all(|entry| entry.length == length).then_some(length as usize)
    }

    fn lanes_for(&self, length: usize) -> Option<Lanes> {
        Lanes::new(length, self.capacity(), self.partitions)
    }

    fn entries_start(&self) -> usize {
        self.capacity() - self.records * size_of::<Entry>()
    }

    /// Moves the contents to a buffer of `capacity` bytes, which must hold them.
    pub fn resize(&mut self, account: &Arc<Account>, capacity: usize) -> Result<()> {
        let mut buffer = Buffer::new(account, capacity)?;
        let entries = &self.buffer[self.entries_start()..];
        let entries_start = buffer.len() - entries.len();
        let used = self.lanes.as_ref().map_or(self.data_bytes, Lanes::used);
        buffer[..used].copy_from_slice(&self.buffer[..used]);
        buffer[entries_start..].copy_from_slice(entries);
        self.buffer = buffer;
        if let Some(unused) = self.lanes.take_if(|lanes| lanes.used() == 0) {
            self.lanes = self.lanes_for(unused.length());
        }
        Ok(())
    }

    /// Takes records from the front of `batch` until one does not fit here or in a block.
    pub fn take<'a>(&mut self, batch: &mut Batch<'a>) -> Batch<'a> {
        if let Some(lanes) = &mut self.lanes {
            return lanes.take(&mut self.buffer, batch);
        }
        let (room, entries_start) = (self.room(), self.entries_start());
        let free_entries: &mut [Entry] = cast_slice_mut(&mut self.buffer[..entries_start]);
        let offered = batch.lengths.iter().zip(batch.partitions);
        let (mut records, mut bytes) = (0, 0);
        for ((&length, &partition), entry) in offered.zip(free_entries.iter_mut().rev()) {
            let needed = bytes + length as usize + (records + 1) * RECORD_OVERHEAD;
            if needed > room || length as usize > MAX_BLOCK_BYTES {
                break;
            }
            *entry = Entry { partition, length };
            records += 1;
            bytes += length as usize;
        }
        let taken = batch.split_front(records, bytes);
        self.append_data(taken.data, records);
        taken
    }

    /// Adds one piece of a large record. There must be room.
    pub fn push_piece(&mut self, partition: u32, piece: &[u8], is_last: bool) {
        if let Some(lanes) = &mut self.lanes {
            // Only the last piece can be this short, and nothing marks it.
            let (lengths, partitions) = (&[piece.len() as u32], &[partition]);
            lanes.take(&mut self.buffer, &mut Batch { data: piece, lengths, partitions });
            return;
        }
        let length = piece.len() as u32 | if is_last { 0 } else { FRAGMENT };
        let start = self.entries_start() - size_of::<Entry>();
        cast_slice_mut(&mut self.buffer[start..])[0] = Entry { partition, length };
        self.append_data(piece, 1);
    }

    fn append_data(&mut self, data: &[u8], records: usize) {
        self.buffer[self.data_bytes..][..data.len()].copy_from_slice(data);
        self.data_bytes += data.len();
        self.records += records;
    }

    /// Orders the spans by partition, then arrival. Nothing can be added until `clear`.
    pub fn group(&mut self) -> Vec<Group> {
        if let Some(lanes) = &mut self.lanes {
            return lanes.group();
        }
        let (records, partitions) = (self.records, self.partitions);
        let start = self.capacity() - records * RECORD_OVERHEAD;
        let (spans, entries) = self.buffer[start..].split_at_mut(records * size_of::<Span>());
        if partitions <= MAX_COUNTED_PARTITIONS.min(records * 16) {
            group_by_counting(cast_slice(entries), cast_slice_mut(spans), partitions)
        } else {
            group_by_sorting(cast_slice_mut(entries), cast_slice_mut(spans))
        }
    }

    /// The records' bytes, and their spans as `group` left them.
    pub fn grouped(&self) -> Grouped<'_> {
        let data = &self.buffer[..];
        if let Some(lanes) = &self.lanes {
            return Grouped { data, spans: lanes.stretches(), record_length: Some(lanes.length()) };
        }
        let spans = self.capacity() - self.records * RECORD_OVERHEAD..self.entries_start();
        Grouped { data, spans: cast_slice(&data[spans]), record_length: None }
    }
}

fn group_by_counting(entries: &[Entry], spans: &mut [Span], partitions: usize) -> Vec<Group> {
    let mut next = vec![0u32; partitions];
    for entry in entries {
        next[entry.partition as usize] += 1;
    }
    let (mut groups, mut end) = (Vec::new(), 0);
    for (partition, slot) in (0..).zip(&mut next) {
        let count = std::mem::replace(slot, end);
        if count > 0 {
            end += count;
            groups.push(Group { partition, end });
        }
    }
    let mut offset = 0;
    for entry in entries.iter().rev() {
        let slot = &mut next[entry.partition as usize];
        spans[*slot as usize] = Span { offset, len: entry.length };
        // The CPU's own prefetcher cannot follow hundreds of streams.
        prefetch(cast_slice(spans), *slot as usize * size_of::<Span>() + CACHE_LINE);
        *slot += 1;
        offset += entry.length & !FRAGMENT;
    }
    groups
}

/// Sorts in place: each key becomes its span, and each entry's partition becomes its offset.
fn group_by_sorting(entries: &mut [Entry], keys: &mut [u64]) -> Vec<Group> {
    let mut offset = 0;
    for ((arrival, entry), key) in (0..).zip(entries.iter_mut().rev()).zip(keys.iter_mut()) {
        *key = u64::from(std::mem::replace(&mut entry.partition, offset)) << 32 | arrival;
        offset += entry.length & !FRAGMENT;
    }
    keys.sort_unstable();
    let mut groups: Vec<Group> = Vec::new();
    for (end, key) in (1..).zip(keys) {
        let (partition, arrival) = ((*key >> 32) as u32, *key as u32 as usize);
        let Entry { partition: offset, length } = entries[entries.len() - 1 - arrival];
        *key = bytemuck::cast(Span { offset, len: length });
        match groups.last_mut() {
            Some(group) if group.partition == partition => group.end = end,
            _ => groups.push(Group { partition, end }),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Memory;

    #[test]
    fn lanes_follow_an_arena_of_one_length_and_give_way_to_any_other() {
        let account = Memory::new(1 << 20, 0).account();
        let mut arena = Arena::new(&account, 2).unwrap();
        arena.resize(&account, 1 << 16).unwrap();
        let fill = |arena: &mut Arena| {
            arena.take(&mut Batch::new(&[7; 72], &[24; 3], &[1, 0, 1]).unwrap());
            arena.group();
            let Grouped { spans, record_length, .. } = arena.grouped();
            (spans.iter().map(|span| span.len).collect::<Vec<_>>(), record_length)
        };
        assert_eq!(fill(&mut arena), (vec![24; 3], None));
        arena.clear();
        assert_eq!(fill(&mut arena), (vec![24, 48], Some(24)));
        assert!(arena.make_room(24) && !arena.make_room(25));
        arena.clear();
        assert!(arena.make_room(25));
        assert_eq!(fill(&mut arena), (vec![24; 3], None));
    }
}
