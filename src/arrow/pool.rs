//! Holds copies of rows until each partition has enough of them for a piece worth storing.
//!
//! A batch cut 200 ways leaves pieces too small to encode well. So rows are copied in chunks, each
//! sorted by partition while it is in cache, and a piece later joins one partition's stretches of
//! many chunks.

use std::cmp::Reverse;
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::columns::{BatchEncoder, Column, Picks, Room};
use super::gather::Gathered;
use super::stage::Partitions;
use crate::base::limits::{KIB, MIB};
use crate::codec::Span;
use crate::format::block::MAX_BLOCK_RECORDS;

/// A piece takes no more stretches once it has about this many bytes.
const PIECE_BYTES: usize = 512 * KIB;
/// Rows can be far larger than their chunk's mean: a piece over this is cut again.
const MAX_PIECE_BYTES: usize = 8 * MIB;
/// What a chunk or a piece keeps for the next, outside the budget.
const MAX_SCRATCH_BYTES: usize = 2 * MIB;

/// Neighbouring rows of one chunk and one partition.
#[derive(Clone, Copy)]
struct Stretch {
    partition: u32,
    rows: Span,
    /// The mean in its chunk.
    row_bytes: u32,
}

pub(super) struct Pool {
    rows: Column,
    /// While pieces are taken, sorted so that the next is last.
    stretches: Vec<Stretch>,
    is_draining: bool,
    bytes: usize,
    /// A chunk on its way in, or a piece on its way out.
    scratch: Column,
    spans: Vec<Span>,
}

impl Pool {
    pub(super) fn new(schema: &Schema) -> Self {
        let [rows, scratch] = [(); 2].map(|()| Column::of_rows(schema.fields()));
        let (stretches, is_draining, bytes, spans) = Default::default();
        Self { rows, stretches, is_draining, bytes, scratch, spans }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Spares its buffers the copies of growing step by step.
    pub(super) fn expect(&mut self, bytes: usize) {
        self.rows.reserve(bytes / self.bytes.max(1) + 1);
    }

    /// Copies some rows, and returns their mean bytes. If those add up to over `most`, or on any
    /// other error, it takes none.
    pub(super) fn add(
        &mut self,
        batch: &RecordBatch,
        rows: Range<usize>,
        partitions: Partitions,
        most: usize,
    ) -> Gathered<usize> {
        let (count, mut room) = (rows.len(), Room(most));
        self.scratch.clear(MAX_SCRATCH_BYTES);
        self.scratch.import_rows(batch.columns(), rows.clone(), &mut room)?;
        let row_bytes = (most - room.0).div_ceil(count);

        let (mut offset, before) = (self.rows.rows() as u32, self.stretches.len());
        let mut add_stretch = |partition, len: usize| {
            let rows = Span { offset, len: len as u32 };
            self.stretches.push(Stretch { partition, rows, row_bytes: row_bytes as u32 });
            offset += rows.len;
        };
        match partitions {
            Partitions::All(partition) => {
                add_stretch(partition, count);
                let all = [Span { offset: 0, len: count as u32 }];
                self.rows.take(&self.scratch, Picks::Spans(&all, count), &mut self.spans);
            }
            Partitions::EachRow(each) => {
                let each = &each[rows];
                let order = rows_by_partition(each);
                for rows in order.chunk_by(|&a, &b| each[a as usize] == each[b as usize]) {
                    add_stretch(each[rows[0] as usize], rows.len());
                }
                self.rows.take(&self.scratch, Picks::Rows(&order), &mut self.spans);
            }
        }
        // Twice, since a growing list has spare room.
        self.bytes += self.scratch.bytes() + 2 * size_of_val(&self.stretches[before..]);
        self.scratch.clear(MAX_SCRATCH_BYTES);
        Ok(row_bytes)
    }

    /// Encodes the next rows of the lowest partition, and gives that and how many they are. Once it
    /// has given `None`, call `clear`, and add nothing before.
    pub(super) fn encode_piece(
        &mut self,
        encoder: &mut BatchEncoder,
    ) -> Gathered<Option<(u32, u32)>> {
        if !std::mem::replace(&mut self.is_draining, true) {
            self.stretches.sort_unstable_by_key(|it| Reverse((it.partition, it.rows.offset)));
        }
        let Some(&Stretch { partition, .. }) = self.stretches.last() else { return Ok(None) };
        let (mut bytes, mut rows, mut spans) = (0, 0, Vec::new());
        for stretch in self.stretches.iter().rev() {
            rows += stretch.rows.len as usize;
            if stretch.partition != partition || bytes >= PIECE_BYTES || rows > MAX_BLOCK_RECORDS {
                break;
            }
            bytes += stretch.rows.len as usize * stretch.row_bytes as usize;
            spans.push(stretch.rows);
        }
        // Rows of several chunks may not fit one array. Those of a single chunk always do.
        loop {
            let rows = spans.iter().map(|span| span.len).sum();
            self.scratch.take(&self.rows, Picks::Spans(&spans, rows as usize), &mut self.spans);
            let outcome = encoder.encode(&self.scratch);
            self.scratch.clear(MAX_SCRATCH_BYTES);
            match outcome {
                Ok(()) if rows == 1 || !encoder.rows_exceed(MAX_PIECE_BYTES) => {
                    self.stretches.truncate(self.stretches.len() - spans.len());
                    return Ok(Some((partition, rows)));
                }
                _ if spans.len() > 1 => spans.truncate(spans.len() / 2),
                Err(error) if rows == 1 => return Err(error),
                _ => spans[0] = self.halve_next_stretch(),
            }
        }
    }

    /// Gives the first half.
    fn halve_next_stretch(&mut self) -> Span {
        let next = self.stretches.len() - 1;
        let whole = self.stretches[next];
        let first = Span { len: whole.rows.len / 2, ..whole.rows };
        self.stretches[next].rows =
            Span { offset: first.offset + first.len, len: whole.rows.len - first.len };
        self.stretches.push(Stretch { rows: first, ..whole });
        first
    }

    /// Keeps its memory if that is about `capacity`, since fresh pages cost more than encoding.
    pub(super) fn clear(&mut self, capacity: usize) {
        self.rows.clear(capacity + capacity / 8);
        (self.stretches, self.spans, self.is_draining, self.bytes) = Default::default();
    }
}

/// A stable radix sort, with a pass for each byte in which the partitions differ.
fn rows_by_partition(partitions: &[u32]) -> Vec<u32> {
    let differing = partitions.iter().fold(0, |bits, partition| bits | (partition ^ partitions[0]));
    let mut rows: Vec<u32> = (0..partitions.len() as u32).collect();
    for shift in [0, 8, 16, 24].into_iter().filter(|shift| differing >> shift & 0xff != 0) {
        let digit = |partition: u32| (partition >> shift & 0xff) as usize;
        let mut places = [0; 257];
        partitions.iter().for_each(|&partition| places[digit(partition) + 1] += 1);
        (1..places.len()).for_each(|i| places[i] += places[i - 1]);
        let mut sorted = vec![0; rows.len()];
        for row in rows {
            let place = &mut places[digit(partitions[row as usize])];
            sorted[*place] = row;
            *place += 1;
        }
        rows = sorted;
    }
    rows
}
