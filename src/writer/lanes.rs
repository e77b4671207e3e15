//! Groups short records of one length as they come, by copying each to a page of its partition.
//!
//! Such rows are common in SQL, and for them, sorting and then fetching each from the arena costs
//! more than encoding it. Pages are cut from the arena's own buffer.

use super::arena::Group;
use super::batch::Batch;
use crate::codec::{CACHE_LINE, Span, prefetch};

/// Half a page of each partition stays empty, so each should fill several.
const PAGES_PER_PARTITION: usize = 8;
const MIN_PAGE_RECORDS: usize = 16;
const MAX_PAGE_RECORDS: usize = 256;

type Scatter = fn(&mut Lanes, &mut [u8], &[u8], &[u32]) -> usize;

/// The free part of a partition's latest page, in records from the buffer's start.
#[derive(Clone, Copy, Default)]
struct Lane {
    next: u32,
    end: u32,
}

pub(super) struct Lanes {
    length: usize,
    scatter: Scatter,
    page_records: usize,
    lanes: Vec<Lane>,
    /// The partition of each page in use.
    owners: Vec<u32>,
    stretches: Vec<Span>,
}

impl Lanes {
    /// `None` unless records of this length, in so many partitions, gain from lanes.
    pub(super) fn new(length: usize, capacity: usize, partitions: usize) -> Option<Self> {
        let scatter: Scatter = match length {
            16 => Self::scatter::<16>,
            24 => Self::scatter::<24>,
            32 => Self::scatter::<32>,
            40 => Self::scatter::<40>,
            48 => Self::scatter::<48>,
            56 => Self::scatter::<56>,
            64 => Self::scatter::<64>,
            _ => return None,
        };
        let page_records = capacity / length / partitions / PAGES_PER_PARTITION;
        (page_records >= MIN_PAGE_RECORDS).then(|| Self {
            length,
            scatter,
            page_records: page_records.min(MAX_PAGE_RECORDS),
            lanes: vec![Lane::default(); partitions],
            owners: Vec::new(),
            stretches: Vec::new(),
        })
    }

    /// The length of every record.
    pub(super) fn length(&self) -> usize {
        self.length
    }

    /// The bytes at the buffer's start that are in use.
    pub(super) fn used(&self) -> usize {
        self.owners.len() * self.page_records * self.length
    }

    pub(super) fn has_room(&self, capacity: usize) -> bool {
        self.used() + self.page_records * self.length <= capacity
    }

    pub(super) fn clear(&mut self) {
        self.lanes.fill(Lane::default());
        self.owners.clear();
    }

    /// Takes records from the front of `batch` until one does not fit, or has another length.
    pub(super) fn take<'a>(&mut self, buffer: &mut [u8], batch: &mut Batch<'a>) -> Batch<'a> {
        let lengths = &batch.lengths[..batch.len().min(buffer.len() / self.length)];
        let length = self.length as u32;
        let mut even = lengths.len();
        // A search would not be vectorised.
        if lengths.iter().fold(0, |differ, other| differ | (other ^ length)) != 0 {
            even = lengths.iter().take_while(|&&other| other == length).count();
        }
        let records = (self.scatter)(self, buffer, batch.data, &batch.partitions[..even]);
        batch.split_front(records, records * self.length)
    }

    fn scatter<const N: usize>(&mut self, buffer: &mut [u8], data: &[u8], to: &[u32]) -> usize {
        let slots = buffer.as_chunks_mut::<N>().0;
        let lanes = self.lanes.as_mut_slice();
        for (taken, (record, &partition)) in data.as_chunks().0.iter().zip(to).enumerate() {
            let lane = &mut lanes[partition as usize];
            if lane.next == lane.end {
                let start = self.owners.len() * self.page_records;
                if start + self.page_records > slots.len() {
                    return taken;
                }
                self.owners.push(partition);
                *lane = Lane { next: start as u32, end: (start + self.page_records) as u32 };
            }
            let slot = lane.next as usize;
            lane.next += 1;
            slots[slot] = *record;
            // The CPU's own prefetcher cannot follow hundreds of streams.
            prefetch(slots.as_flattened(), (slot + 1) * N + CACHE_LINE);
        }
        to.len()
    }

    /// Orders the pages by partition, then age.
    pub(super) fn group(&mut self) -> Vec<Group> {
        let mut pages: Vec<(u32, usize)> = self.owners.iter().copied().zip(0..).collect();
        pages.sort_unstable();
        let mut groups = Vec::new();
        self.stretches.clear();
        for of_one in pages.chunk_by(|a, b| a.0 == b.0) {
            let partition = of_one[0].0;
            let filled = self.lanes[partition as usize].next as usize;
            self.stretches.extend(of_one.iter().map(|&(_, page)| {
                let start = page * self.page_records;
                let records = self.page_records.min(filled - start);
                Span { offset: (start * self.length) as u32, len: (records * self.length) as u32 }
            }));
            groups.push(Group { partition, end: self.stretches.len() as u32 });
        }
        groups
    }

    /// The filled part of each page, as `group` left them.
    pub(super) fn stretches(&self) -> &[Span] {
        &self.stretches
    }
}
