//! Holds copies of rows until each partition has enough of them for a piece worth storing.
//!
//! A batch cut 200 ways leaves pieces smaller than their IPC metadata. So rows are copied in
//! chunks, each sorted by partition while it is in cache, and a piece later joins one partition's
//! stretches of many chunks.

use std::cmp::Reverse;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, SchemaRef};
use arrow_select::take::take;

use super::gather::{Gathered, Pick, gather, is_plain};
use crate::limits::{KIB, MIB};

/// A piece takes no more stretches once it has about this many bytes, or rows.
const PIECE_BYTES: usize = 512 * KIB;
const PIECE_ROWS: usize = 1 << 16;
/// Rows can be far larger than their chunk's mean: a piece over this is cut again.
const MAX_PIECE_BYTES: usize = 8 * MIB;

/// Neighbouring rows of one chunk and one partition.
#[derive(Clone, Copy)]
struct Stretch {
    partition: u32,
    chunk: u32,
    start: u32,
    rows: u32,
}

struct Chunk {
    batch: RecordBatch,
    row_bytes: usize,
}

pub(super) struct Pool {
    schema: SchemaRef,
    chunks: Vec<Chunk>,
    /// While pieces are taken, sorted so that the next is last.
    stretches: Vec<Stretch>,
    is_draining: bool,
    bytes: usize,
}

impl Pool {
    pub(super) fn new(schema: SchemaRef) -> Self {
        Self { schema, chunks: Vec::new(), stretches: Vec::new(), is_draining: false, bytes: 0 }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Copies a batch, given each row's partition, and returns the mean bytes of a row.
    pub(super) fn add(
        &mut self,
        batch: &RecordBatch,
        partitions: impl Iterator<Item = u32>,
    ) -> Gathered<usize> {
        let keys = partitions.zip(0..).map(|(partition, row)| u64::from(partition) << 32 | row);
        let mut keys: Vec<u64> = keys.collect();
        keys.sort_unstable();
        let order = UInt32Array::from_iter_values(keys.iter().map(|&key| key as u32));
        let picks: Vec<Pick> = order.values().iter().map(|&row| (0, row as usize)).collect();
        let columns = self.schema.fields().iter().zip(batch.columns()).map(|(field, column)| {
            if is_plain(field.data_type()) {
                take(column, &order, None)
            } else {
                gather(field, &[column], &picks)
            }
        });
        let batch = self.assemble(columns.collect::<Gathered<_>>()?, keys.len())?;

        let (chunk, mut start) = (self.chunks.len() as u32, 0);
        for keys in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
            let (partition, rows) = ((keys[0] >> 32) as u32, keys.len() as u32);
            self.stretches.push(Stretch { partition, chunk, start, rows });
            // Twice, since a growing list has spare room.
            self.bytes += 2 * size_of::<Stretch>();
            start += rows;
        }
        let row_bytes = bytes_of_rows(&batch) / keys.len() + 1;
        self.bytes += batch.get_array_memory_size() + 2 * size_of::<Chunk>();
        self.chunks.push(Chunk { batch, row_bytes });
        Ok(row_bytes)
    }

    /// The next rows of the lowest partition. Add nothing until this has returned `None`.
    pub(super) fn take_piece(&mut self) -> Gathered<Option<(u32, RecordBatch)>> {
        if !std::mem::replace(&mut self.is_draining, true) {
            self.stretches
                .sort_unstable_by_key(|stretch| Reverse((stretch.partition, stretch.chunk)));
        }
        let Some(&Stretch { partition, .. }) = self.stretches.last() else {
            *self = Self::new(self.schema.clone());
            return Ok(None);
        };
        let (mut bytes, mut rows, mut count) = (0, 0, 0);
        for stretch in self.stretches.iter().rev() {
            if stretch.partition != partition || bytes >= PIECE_BYTES || rows >= PIECE_ROWS {
                break;
            }
            rows += stretch.rows as usize;
            bytes += stretch.rows as usize * self.chunks[stretch.chunk as usize].row_bytes;
            count += 1;
        }
        // Rows of several chunks may not fit one array. Those of a single chunk always do.
        loop {
            let first = self.stretches.len() - count;
            match self.join(&self.stretches[first..]) {
                Ok(piece) if piece.num_rows() == 1 || bytes_of_rows(&piece) <= MAX_PIECE_BYTES => {
                    self.stretches.truncate(first);
                    return Ok(Some((partition, piece)));
                }
                _ if count > 1 => count /= 2,
                Ok(_) => self.halve_next_stretch(),
                Err(error) => return Err(error),
            }
        }
    }

    fn halve_next_stretch(&mut self) {
        if let Some(whole) = self.stretches.pop() {
            let rows = whole.rows / 2;
            let later = Stretch { start: whole.start + rows, rows: whole.rows - rows, ..whole };
            self.stretches.extend([later, Stretch { rows, ..whole }]);
        }
    }

    /// The stretches are in reverse order.
    fn join(&self, stretches: &[Stretch]) -> Gathered<RecordBatch> {
        let chunk = |stretch: &Stretch| &self.chunks[stretch.chunk as usize].batch;
        if let [only] = stretches
            && only.rows as usize == chunk(only).num_rows()
        {
            return Ok(chunk(only).clone());
        }
        let mut picks = Vec::new();
        for (source, stretch) in stretches.iter().rev().enumerate() {
            let rows = stretch.start..stretch.start + stretch.rows;
            picks.extend(rows.map(|row| (source, row as usize)));
        }
        let columns = self.schema.fields().iter().enumerate().map(|(i, field)| {
            let sources = stretches.iter().rev().map(|stretch| chunk(stretch).column(i).as_ref());
            gather(field, &sources.collect::<Vec<&dyn Array>>(), &picks)
        });
        self.assemble(columns.collect::<Gathered<_>>()?, picks.len())
    }

    fn assemble(&self, columns: Vec<ArrayRef>, rows: usize) -> Gathered<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)
    }
}

/// Leaves out what would not shrink with fewer rows, or chunks and pieces would dwindle to one row.
fn bytes_of_rows(batch: &RecordBatch) -> usize {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    columns.map(|(field, column)| bytes_of_values(field, &column.to_data())).sum()
}

fn bytes_of_values(field: &Field, data: &ArrayData) -> usize {
    use DataType::*;
    let child = |(field, data): (&Field, &ArrayData)| bytes_of_values(field, data);
    let children = data.child_data();
    let inside = match field.data_type() {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            child((item, &children[0]))
        }
        FixedSizeList(item, _) | Map(item, _) => child((item, &children[0])),
        Struct(fields) => fields.iter().map(|field| &**field).zip(children).map(child).sum(),
        Union(fields, _) => fields.iter().map(|(_, field)| &**field).zip(children).map(child).sum(),
        RunEndEncoded(ends, value) => child((ends, &children[0])) + child((value, &children[1])),
        Dictionary(_, value) if field.dict_is_ordered() != Some(true) => {
            child((&Field::new("", (**value).clone(), true), &children[0]))
        }
        _ => 0,
    };
    inside + data.buffers().iter().map(|buffer| buffer.len()).sum::<usize>()
}
