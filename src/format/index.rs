//! The index: extents in partition order, in pages that can be read and verified alone.

use std::ops::Range;

use super::digest::{self, Digest};
use super::object::Object;
use super::wire::{Input, Parsed, Put, ensure};
use crate::base::crc;
use crate::base::limits::MIB;

/// An extent is read whole, so this bounds what a reader must hold.
pub const MAX_EXTENT_BYTES: usize = 2 * MIB;
/// Pages are few, since each location lists them all, but no smaller than is worth a request.
const TARGET_PAGES: usize = 64;
const MIN_PAGE_EXTENTS: usize = 48;

/// Blocks of one partition that follow each other in the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub partition: u32,
    pub offset: u64,
    pub length: u32,
    pub first_ordinal: u32,
    pub blocks: u32,
    /// How many records end here.
    pub records: u64,
    pub record_bytes: u64,
}

impl Extent {
    pub fn end(&self) -> u64 {
        self.offset + u64::from(self.length)
    }

    /// Whether `next`, which does not start before this, repeats any of its blocks.
    pub fn overlaps(&self, next: &Self) -> bool {
        self.partition == next.partition && next.first_ordinal - self.first_ordinal < self.blocks
    }

    /// A fragment is an extent of its own, and the only kind that work cannot be split after.
    pub fn is_fragment(&self) -> bool {
        self.records == 0
    }
}

/// Writes extents that are in partition order, each as a difference from the one before.
pub fn write_extents(extents: &[Extent], out: &mut Vec<u8>) {
    let (mut partition, mut end) = (0, 0);
    for extent in extents {
        let jump = extent.offset.wrapping_sub(end) as i64;
        out.varint(extent.partition - partition);
        out.varint(((jump << 1) ^ (jump >> 63)) as u64);
        out.varint(extent.length);
        out.varint(extent.first_ordinal);
        out.varint(extent.blocks);
        out.varint(extent.records);
        out.varint(extent.record_bytes);
        (partition, end) = (extent.partition, extent.end());
    }
}

/// As `write_extents`, behind their length in bytes.
pub fn write_extent_string(extents: &[Extent], out: &mut Vec<u8>) {
    let mut bytes = Vec::new();
    write_extents(extents, &mut bytes);
    out.string(&bytes);
}

/// Adds the extents of `partitions` to `out`.
pub fn read_extents(bytes: &[u8], partitions: &Range<u32>, out: &mut Vec<Extent>) -> Parsed<()> {
    let mut input = Input(bytes);
    let (mut partition, mut end, mut previous) = (0u32, 0u64, (0, 0));
    while !input.is_empty() {
        partition = partition.saturating_add(input.varint()?);
        ensure(partition < u32::MAX, "a partition is out of range")?;
        if partition >= partitions.end {
            break;
        }
        let jump: u64 = input.varint()?;
        let extent = Extent {
            partition,
            offset: end.wrapping_add((jump >> 1) ^ (jump & 1).wrapping_neg()),
            length: input.varint()?,
            first_ordinal: input.varint()?,
            blocks: input.varint()?,
            records: input.varint()?,
            record_bytes: input.varint()?,
        };
        let in_range = extent.offset < 1 << 62
            && extent.length as usize <= MAX_EXTENT_BYTES
            && (1..=extent.length).contains(&extent.blocks);
        ensure(in_range, "an extent is out of range")?;
        ensure(previous <= (partition, extent.first_ordinal), "its extents are out of order")?;
        (end, previous) = (extent.end(), (partition, extent.first_ordinal));
        if partition >= partitions.start {
            out.push(extent);
        }
    }
    Ok(())
}

pub fn all_extents(bytes: &[u8]) -> Parsed<Vec<Extent>> {
    let mut extents = Vec::new();
    read_extents(bytes, &(0..u32::MAX), &mut extents)?;
    Ok(extents)
}

/// Where one page is. It holds all the extents from its first partition up to the next page's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page {
    pub first_partition: u32,
    /// In the object.
    pub offset: u64,
    pub length: u32,
    pub checksum: u32,
}

/// Pages that follow each other in the object: a whole index, or a slice of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directory {
    pub offset: u64,
    pub pages: Vec<Page>,
    /// One for each page if the object is signed, and else none.
    pub digests: Box<[Digest]>,
}

impl Directory {
    /// Encodes an index that will be stored at `offset`, from extents in partition order.
    pub fn build(mut extents: &[Extent], offset: u64) -> (Self, Vec<u8>) {
        let page_extents = extents.len().div_ceil(TARGET_PAGES).max(MIN_PAGE_EXTENTS);
        let (mut pages, mut bytes) = (Vec::new(), Vec::new());
        while !extents.is_empty() {
            let last = extents[page_extents.min(extents.len()) - 1].partition;
            let (page, rest) = extents.split_at(extents.partition_point(|e| e.partition <= last));
            let start = bytes.len();
            write_extents(page, &mut bytes);
            pages.push(Page {
                first_partition: page[0].partition,
                offset: offset + start as u64,
                length: (bytes.len() - start) as u32,
                checksum: crc::of(&bytes[start..]),
            });
            extents = rest;
        }
        (Self { offset, pages, digests: Box::default() }, bytes)
    }

    /// Makes this the directory of a signed object, whose index is `index`.
    pub fn add_digests(&mut self, index: &[u8]) {
        self.digests = self.pages.iter().map(|page| digest::of(self.slice(index, page))).collect();
    }

    pub fn end(&self) -> u64 {
        self.pages.last().map_or(self.offset, |page| page.offset + u64::from(page.length))
    }

    /// The length of all the pages.
    pub fn bytes(&self) -> usize {
        (self.end() - self.offset) as usize
    }

    /// No fewer than the pages hold, since an extent is seven varints.
    pub fn most_extents(&self) -> usize {
        self.bytes() / 7
    }

    /// The pages that can hold extents of `partitions`.
    fn covering(&self, partitions: &Range<u32>) -> Range<usize> {
        if partitions.is_empty() {
            return 0..0;
        }
        let first = self.pages.partition_point(|page| page.first_partition <= partitions.start);
        let end = self.pages.partition_point(|page| page.first_partition < partitions.end);
        first.saturating_sub(1)..end
    }

    /// The slice that can hold extents of `partitions`, unless no page can.
    pub fn narrowed_to(&self, partitions: &Range<u32>) -> Option<Self> {
        let covering = self.covering(partitions);
        let pages = self.pages[covering.clone()].to_vec();
        let digests = self.digests.get(covering).unwrap_or_default().into();
        Some(Self { offset: pages.first()?.offset, pages, digests })
    }

    /// One page's part of `index`, which holds all of this directory's pages.
    pub fn slice<'a>(&self, index: &'a [u8], page: &Page) -> &'a [u8] {
        &index[(page.offset - self.offset) as usize..][..page.length as usize]
    }

    /// The extents of `partitions` in `index`, in partition order.
    pub fn extents(&self, index: &[u8], partitions: &Range<u32>) -> Parsed<Vec<Extent>> {
        let mut extents = Vec::new();
        for page in &self.pages[self.covering(partitions)] {
            read_extents(self.slice(index, page), partitions, &mut extents)?;
        }
        ensure(extents.is_sorted_by_key(|extent| extent.partition), "its pages overlap")?;
        Ok(extents)
    }

    pub fn verify(&self, index: &[u8]) -> Parsed<()> {
        ensure(index.len() == self.bytes(), "its index has the wrong length")?;
        for (number, page) in self.pages.iter().enumerate() {
            let bytes = self.slice(index, page);
            let is_intact = crc::of(bytes) == page.checksum;
            ensure(is_intact, "an index page's checksum does not match")?;
            let is_genuine = self.digests.get(number).is_none_or(|it| *it == digest::of(bytes));
            ensure(is_genuine, "an index page fails authentication")?;
        }
        Ok(())
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.varint(self.offset);
        out.count(self.pages.len());
        for page in &self.pages {
            out.varint(page.first_partition);
            out.varint(page.length);
            out.fixed32(page.checksum);
        }
        out.extend_from_slice(self.digests.as_flattened());
    }

    pub fn read(input: &mut Input<'_>, has_digests: bool) -> Parsed<Self> {
        let offset: u64 = input.varint()?;
        ensure(offset < 1 << 62, "its index offset is out of range")?;
        let mut end = offset;
        let pages = input.list(|input| {
            let (first_partition, length) = (input.varint()?, input.varint()?);
            let page = Page { first_partition, offset: end, length, checksum: input.fixed32()? };
            end += u64::from(length);
            let in_range =
                length > 0 && end - offset <= crate::base::limits::MAX_INDEX_BYTES as u64;
            ensure(in_range, "its index length is out of range")?;
            Ok(page)
        })?;
        let ordered = pages.is_sorted_by(|a, b| a.first_partition < b.first_partition);
        ensure(ordered, "its index pages are out of order")?;
        let digests = pages.iter().filter(|_| has_digests).map(|_| input.array());
        Ok(Self { offset, digests: digests.collect::<Parsed<_>>()?, pages })
    }
}

/// How much of one partition there is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PartitionSize {
    /// Which partition.
    pub partition: u32,
    /// The length of its blocks in the store. Never 0 for a partition that has a record.
    pub stored_bytes: u64,
    /// The length of its records, as they were written. For Arrow, about what its rows take in memory.
    pub record_bytes: u64,
    /// How many records it has. An Arrow batch is one record.
    pub records: u64,
    /// How many rows its Arrow batches have. Batches that release 0.1.0 wrote count as none.
    pub rows: u64,
}

impl PartitionSize {
    pub(crate) fn add(&mut self, object: &Object, extent: &Extent) {
        let (records, rows) = match object.has_columns() && !extent.is_fragment() {
            true => (extent.blocks.into(), extent.records),
            false => (extent.records, 0),
        };
        self.partition = extent.partition;
        self.stored_bytes += u64::from(extent.length);
        self.record_bytes = self.record_bytes.saturating_add(extent.record_bytes);
        self.records = self.records.saturating_add(records);
        self.rows = self.rows.saturating_add(rows);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A plan holds differences between partitions, so it could not be written.
    #[test]
    fn a_page_that_runs_past_the_next_is_refused() {
        let index = [9, 0, 1, 0, 1, 1, 0, 5, 0, 1, 0, 1, 1, 0];
        let page =
            |first_partition, offset| Page { first_partition, offset, length: 7, checksum: 0 };
        let directory =
            Directory { offset: 0, pages: vec![page(0, 0), page(5, 7)], digests: Box::default() };
        assert_eq!(directory.extents(&index, &(0..10)), Err("its pages overlap".into()));
    }

    #[test]
    fn extents_that_a_reader_would_pass_over_are_refused() {
        let backwards = [0, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 1, 1, 0];
        assert_eq!(all_extents(&backwards), Err("its extents are out of order".into()));
        let past_all = [0xff, 0xff, 0xff, 0xff, 0x0f, 0, 1, 0, 1, 1, 0];
        assert_eq!(all_extents(&past_all), Err("a partition is out of range".into()));
    }

    #[test]
    fn the_covering_pages_hold_exactly_a_ranges_extents() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [0, 1, 47, 48, 49, 5000] {
            let mut partition = 0;
            let extents: Vec<_> = (0..count)
                .map(|number| {
                    partition += random.u32(0..3);
                    Extent {
                        partition,
                        offset: random.u64(..1 << 40),
                        length: random.u32(20..1 << 20),
                        first_ordinal: number << 19 | random.u32(..1 << 19),
                        blocks: random.u32(1..20),
                        records: random.u64(..),
                        record_bytes: random.u64(..),
                    }
                })
                .collect();
            let (directory, bytes) = Directory::build(&extents, 1 << 41);
            assert!(directory.pages.len() <= TARGET_PAGES);
            directory.verify(&bytes).unwrap();
            for _ in 0..50 {
                let start = random.u32(..partition + 2);
                let range = start..start + random.u32(..200);
                let found = directory.extents(&bytes, &range).unwrap();
                assert!(found.iter().eq(extents.iter().filter(|e| range.contains(&e.partition))));
            }
        }
    }
}
