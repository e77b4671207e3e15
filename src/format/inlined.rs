//! Bytes of an object that travel in a plan, so that no store need be asked for them.

use bytes::Bytes;

use super::index::Extent;
use super::wire::{Input, Parsed, Put, ensure};

/// Stretches of one object, each with its offset, in rising order.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Inlined(Vec<(u64, Bytes)>);

impl Inlined {
    /// From an object's start.
    pub fn whole(blocks: &Bytes) -> Self {
        Self(vec![(0, blocks.clone())])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What it has of these extents.
    pub fn only<'a>(&self, extents: impl IntoIterator<Item = &'a Extent>) -> Self {
        let mut ranges: Vec<(u64, u64)> = Vec::new();
        for extent in extents.into_iter().take_while(|_| !self.is_empty()) {
            match ranges.last_mut() {
                Some((_, end)) if *end == extent.offset => *end = extent.end(),
                _ => ranges.push((extent.offset, extent.end())),
            }
        }
        let mut some = Self::default();
        for (mut offset, end) in ranges {
            while let Some(bytes) = self.start_of(offset, end) {
                let length = bytes.len() as u64;
                some.insert(offset, bytes);
                offset += length;
            }
        }
        some
    }

    pub fn add(&mut self, more: &Self) {
        more.0.iter().for_each(|(offset, bytes)| self.insert(*offset, bytes.clone()));
    }

    /// Says whether it had all the bytes from `offset` on.
    pub fn fill(&self, mut offset: u64, mut target: &mut [u8]) -> bool {
        while let Some(bytes) = self.start_of(offset, offset + target.len() as u64) {
            let piece;
            (piece, target) = target.split_at_mut(bytes.len());
            piece.copy_from_slice(&bytes);
            offset += bytes.len() as u64;
        }
        target.is_empty()
    }

    /// As much of the range's start as lies in one stretch, if any does.
    fn start_of(&self, offset: u64, end: u64) -> Option<Bytes> {
        let (start, bytes) = self.0[..self.place_after(offset)].last()?;
        let (from, to) = (offset - start, (end - start).min(bytes.len() as u64));
        (from < to).then(|| bytes.slice(from as usize..to as usize))
    }

    fn place_after(&self, offset: u64) -> usize {
        self.0.partition_point(|(start, _)| *start <= offset)
    }

    fn insert(&mut self, offset: u64, bytes: Bytes) {
        self.0.insert(self.place_after(offset), (offset, bytes));
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.count(self.0.len());
        for (offset, bytes) in &self.0 {
            out.varint(*offset);
            out.string(bytes);
        }
    }

    pub fn read(input: &mut Input<'_>) -> Parsed<Self> {
        let stretches: Vec<(u64, _)> =
            input.list(|input| Ok((input.varint()?, Bytes::copy_from_slice(input.string()?))))?;
        ensure(stretches.is_sorted_by_key(|(offset, _)| offset), "its blocks are out of order")?;
        Ok(Self(stretches))
    }
}

/// Leaves out the bytes, which are users' data.
impl std::fmt::Debug for Inlined {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let places = self.0.iter().map(|(offset, bytes)| (offset, bytes.len()));
        formatter.debug_list().entries(places).finish()
    }
}
