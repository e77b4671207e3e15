//! Holds copies of rows until each partition has enough of them for a piece worth storing.
//!
//! A batch cut 200 ways leaves pieces smaller than their IPC metadata. So rows are copied in
//! chunks, each sorted by partition while it is in cache, and a piece later joins one partition's
//! stretches of many chunks.

use std::cell::LazyCell;
use std::cmp::Reverse;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, make_array};
use arrow_data::ArrayData;
use arrow_data::transform::MutableArrayData;
use arrow_schema::{DataType, Field, SchemaRef};
use arrow_select::take::take;

use super::gather::{Gathered, Pick, gather, is_plain};
use crate::base::limits::{KIB, MIB};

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
    /// The same columns, in the form that copying by stretch needs.
    data: Vec<ArrayData>,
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
    pub(super) fn add(&mut self, batch: &RecordBatch, partitions: &[u32]) -> Gathered<usize> {
        let order = UInt32Array::from(rows_by_partition(partitions));
        let picks: Vec<Pick> = order.values().iter().map(|&row| (0, row as usize)).collect();
        let columns = self.schema.fields().iter().zip(batch.columns()).map(|(field, column)| {
            if is_plain(field.data_type()) {
                take(column, &order, None)
            } else {
                gather(field, &[column], &picks)
            }
        });
        let batch = self.assemble(columns.collect::<Gathered<_>>()?, order.len())?;

        let (chunk, mut start) = (self.chunks.len() as u32, 0);
        let partition_of = |row: &u32| partitions[*row as usize];
        for rows in order.values().chunk_by(|a, b| partition_of(a) == partition_of(b)) {
            let (partition, rows) = (partition_of(&rows[0]), rows.len() as u32);
            self.stretches.push(Stretch { partition, chunk, start, rows });
            // Twice, since a growing list has spare room.
            self.bytes += 2 * size_of::<Stretch>();
            start += rows;
        }
        let row_bytes = bytes_of_rows(&batch) / order.len() + 1;
        let data: Vec<_> = batch.columns().iter().map(Array::to_data).collect();
        self.bytes += batch.get_array_memory_size() + size_of_val(&*data) + 2 * size_of::<Chunk>();
        self.chunks.push(Chunk { batch, data, row_bytes });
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
        let chunk = |stretch: &Stretch| &self.chunks[stretch.chunk as usize];
        if let [only] = stretches
            && only.rows as usize == chunk(only).batch.num_rows()
        {
            return Ok(chunk(only).batch.clone());
        }
        let ranges = || {
            let range = |s: &Stretch| s.start as usize..(s.start + s.rows) as usize;
            stretches.iter().rev().map(range).enumerate()
        };
        let rows = ranges().map(|(_, range)| range.len()).sum();
        let picks = LazyCell::new(|| -> Vec<Pick> {
            ranges().flat_map(|(source, range)| range.map(move |row| (source, row))).collect()
        });
        let columns = self.schema.fields().iter().enumerate().map(|(i, field)| {
            let chunks = stretches.iter().rev().map(chunk);
            if !is_plain(field.data_type()) {
                let sources: Vec<_> = chunks.map(|chunk| chunk.batch.column(i).as_ref()).collect();
                return gather(field, &sources, &picks);
            }
            let sources = chunks.map(|chunk| &chunk.data[i]).collect();
            let mut joined = MutableArrayData::try_new(sources, false, rows)?;
            for (source, range) in ranges() {
                joined.try_extend(source, range.start, range.end)?;
            }
            Ok(make_array(joined.freeze()))
        });
        self.assemble(columns.collect::<Gathered<_>>()?, rows)
    }

    fn assemble(&self, columns: Vec<ArrayRef>, rows: usize) -> Gathered<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)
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
