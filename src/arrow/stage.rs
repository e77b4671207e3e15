//! Moves batches through the pool and into a writer as records of columns, inside the writer's budget.

use std::task::{Context, Poll, ready};
use std::time::Instant;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};

use super::columns::BatchEncoder;
use super::hash::content_hash;
use super::ipc::encode_schema;
use super::pool::Pool;
use crate::base::limits::{KIB, MAX_RECORD_BYTES, MIB};
use crate::format::block::Columns;
use crate::memory::Charge;
use crate::writer::LONGEST_POLL;
use crate::{Client, Commit, Error, Result, Shuffle, Writer, WriterOptions};

/// What the pool may hold whatever the budget.
const MIN_POOL_BYTES: usize = 256 * KIB;
const MAX_POOL_BYTES: usize = 32 * MIB;
/// Larger pieces than this gain nothing.
const POOL_BYTES_PER_PARTITION: usize = 512 * KIB;
/// A chunk is sorted by random access, so it should fit in cache.
const CHUNK_BYTES: usize = MIB;
const MAX_CHUNK_ROWS: usize = 1 << 15;
/// The size of rows is unknown at first, so chunks start small and grow by this factor.
const CHUNK_GROWTH: usize = 8;

/// Where the rows of a batch go.
#[derive(Clone, Copy)]
pub(crate) enum Partitions<'a> {
    All(u32),
    EachRow(&'a [u32]),
}

/// A batch that was accepted, and of which the rows before `next` are in the pool.
struct Input {
    batch: RecordBatch,
    /// One for each row, or one for all.
    partitions: Vec<u32>,
    next: usize,
}

/// The encoder's record, while the writer has yet to take all of it.
struct Piece {
    partition: u32,
    rows: u32,
    taken: usize,
}

/// The Arrow half of a writer. Each method must be given the writer that it was made with.
pub(crate) struct Stage {
    schema: SchemaRef,
    partitions: u32,
    input: Option<Input>,
    chunk_rows: usize,
    pool: Pool,
    /// Charged even while the pool is empty, or the writer's blocks would take its place.
    reserved: Charge,
    capacity: usize,
    is_flushing: bool,
    encoder: BatchEncoder,
    piece: Option<Piece>,
    content_hash: Option<u64>,
    failure: Option<Error>,
}

impl Stage {
    pub(crate) fn open(
        client: &Client,
        shuffle: &Shuffle,
        map: u32,
        attempt: u64,
        options: WriterOptions,
        schema: SchemaRef,
    ) -> Result<(Writer, Self)> {
        let content_hash = options.content_hash.then_some(0);
        let message = encode_schema(&schema)
            .map_err(|error| Error::invalid(format!("the schema cannot be stored: {error}")))?;
        let mut writer = client.writer(shuffle, map, attempt, options)?;
        writer.attach(message.into())?;
        let stage = Self {
            pool: Pool::new(&schema),
            schema,
            partitions: shuffle.partitions(),
            input: None,
            chunk_rows: CHUNK_GROWTH,
            reserved: Charge::new(writer.account(), 0),
            capacity: MIN_POOL_BYTES,
            is_flushing: false,
            encoder: BatchEncoder::new(client.resources.settings.compression),
            piece: None,
            content_hash,
            failure: None,
        };
        Ok((writer, stage))
    }

    /// Takes a whole batch, or refuses it and changes nothing. `poll_ready` must have passed.
    pub(crate) fn accept(&mut self, partitions: Partitions, batch: RecordBatch) -> Result<()> {
        self.check_columns(&batch)?;
        let rows = batch.num_rows();
        let partitions = match partitions {
            Partitions::All(partition) => vec![partition],
            Partitions::EachRow(each) if each.len() == rows => each.to_vec(),
            Partitions::EachRow(each) => {
                let count = each.len();
                return Err(Error::invalid(format!(
                    "{count} partitions were given for {rows} rows"
                )));
            }
        };
        if let Some(highest) = partitions.iter().max().filter(|&&p| p >= self.partitions) {
            let count = self.partitions;
            let message = format!("no partition {highest}: the shuffle has {count} partitions");
            return Err(Error::invalid(message));
        }
        if let Some(sum) = &mut self.content_hash {
            *sum = sum.wrapping_add(content_hash(&batch, partitions.iter().copied().cycle()));
        }
        self.input = (rows > 0).then_some(Input { batch, partitions, next: 0 });
        Ok(())
    }

    fn check_columns(&self, batch: &RecordBatch) -> Result<()> {
        let given: &Schema = batch.schema_ref();
        let (count, expected) = (given.fields().len(), self.schema.fields().len());
        if count != expected {
            let message = format!("the batch has {count} columns, and the schema {expected}");
            return Err(Error::invalid(message));
        }
        for (i, (given, field)) in given.fields().iter().zip(self.schema.fields()).enumerate() {
            let (name, data_type, column) = (field.name(), field.data_type(), batch.column(i));
            if given.name() != name || column.data_type() != data_type {
                return Err(Error::invalid(format!(
                    "column {i} is {:?} of type {}, but the schema has {name:?} of type {data_type}",
                    given.name(),
                    column.data_type(),
                )));
            }
            if let Some((extension, _)) =
                extension(given).filter(|&it| Some(it) != extension(field))
            {
                return Err(Error::invalid(format!(
                    "column {name:?} has the extension type {extension:?}, but the schema has \
                     another or none"
                )));
            }
            // Polars keeps an enum's values there, and reads any other as a null.
            let differs = |(key, value): (&String, &String)| {
                field.metadata().get(key).is_some_and(|own| own != value)
            };
            if matches!(data_type, DataType::Dictionary(..)) && given.metadata().iter().any(differs)
            {
                return Err(Error::invalid(format!(
                    "column {name:?} is a dictionary whose metadata differs from the schema's"
                )));
            }
            if !field.is_nullable() && column.null_count() > 0 {
                return Err(Error::invalid(format!(
                    "column {name:?} has nulls, but is not nullable"
                )));
            }
        }
        Ok(())
    }

    /// Ready once the last batch has been copied and let go.
    pub(crate) fn poll_ready(&mut self, writer: &mut Writer, cx: &mut Context) -> Poll<Result<()>> {
        if let Some(failure) = &self.failure {
            return Poll::Ready(Err(failure.clone()));
        }
        self.poll_work(writer, cx).map_err(|error| {
            // Rows are lost, so the output must never be committed.
            drop(writer.start_abort());
            (self.input, self.piece, self.pool) = (None, None, Pool::new(&self.schema));
            self.reserved.set(0);
            self.failure.insert(error).clone()
        })
    }

    pub(crate) fn poll_commit(
        &mut self,
        writer: &mut Writer,
        cx: &mut Context,
    ) -> Poll<Result<Commit>> {
        ready!(self.poll_ready(writer, cx))?;
        self.is_flushing = self.pool.bytes() > 0;
        ready!(self.poll_ready(writer, cx))?;
        self.pool.clear(0);
        self.reserved.set(0);
        writer.poll_commit(cx).map_ok(|commit| Commit { content_hash: self.content_hash, ..commit })
    }

    fn poll_work(&mut self, writer: &mut Writer, cx: &mut Context) -> Poll<Result<()>> {
        loop {
            if self.is_flushing {
                ready!(self.poll_flush(writer, cx))?;
                self.is_flushing = false;
                self.capacity = self.capacity.min(self.largest_pool(writer));
                self.pool.clear(self.capacity);
                self.reserved.set(self.capacity);
                if self.input.is_some() {
                    // A huge batch must not keep a cancel waiting.
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
            let Some(input) = self.input.take() else { return Poll::Ready(Ok(())) };
            self.input = self.copy_chunk(input).map_err(unusable)?;
            self.is_flushing = !self.reserve_next_chunk(writer);
        }
    }

    /// Returns the input if it has rows left.
    fn copy_chunk(&mut self, mut input: Input) -> Result<Option<Input>, ArrowError> {
        let left = input.batch.num_rows() - input.next;
        let rows = left.div_ceil(left.div_ceil(self.chunk_rows));
        let partitions = match input.partitions[..] {
            [only] => Partitions::All(only),
            ref each => Partitions::EachRow(each),
        };
        let room = if rows == 1 { MAX_RECORD_BYTES } else { self.chunk_bytes() * 3 / 2 };
        let row_bytes =
            match self.pool.add(&input.batch, input.next..input.next + rows, partitions, room) {
                Err(_) if rows > 1 => {
                    self.chunk_rows = rows / 2;
                    return Ok(Some(input));
                }
                outcome => outcome?,
            };
        let most = MAX_CHUNK_ROWS.min(self.chunk_rows.max(rows * CHUNK_GROWTH));
        self.chunk_rows = (self.chunk_bytes() / row_bytes).clamp(1, most);
        input.next += rows;
        Ok((rows < left).then_some(input))
    }

    fn chunk_bytes(&self) -> usize {
        CHUNK_BYTES.min(self.capacity / 2)
    }

    /// The writer needs the rest of its share for its blocks.
    fn largest_pool(&self, writer: &Writer) -> usize {
        let useful = self.partitions as usize * POOL_BYTES_PER_PARTITION + 2 * CHUNK_BYTES;
        (writer.share() / 3).min(useful).clamp(MIN_POOL_BYTES, MAX_POOL_BYTES)
    }

    /// Says whether the pool has room for another chunk, after growing it if the budget allows.
    fn reserve_next_chunk(&mut self, writer: &mut Writer) -> bool {
        let has_room = |stage: &Self| stage.pool.bytes() + stage.chunk_bytes() <= stage.capacity;
        self.reserved.set(self.capacity.max(self.pool.bytes()));
        while !has_room(self) {
            let grown = self.largest_pool(writer).min(2 * self.capacity);
            if grown <= self.capacity || !writer.can_hold(grown - self.capacity) {
                return false;
            }
            // By now the task is not a tiny one, and the pool shows which columns are large.
            if (self.capacity + 1..=grown).contains(&(4 * CHUNK_BYTES)) {
                self.pool.expect(self.largest_pool(writer));
            }
            self.capacity = grown;
            self.reserved.set(grown.max(self.pool.bytes()));
        }
        true
    }

    fn poll_flush(&mut self, writer: &mut Writer, cx: &mut Context) -> Poll<Result<()>> {
        let started = Instant::now();
        loop {
            if let Some(Piece { partition, rows, ref mut taken }) = self.piece {
                let (record, decoded_bytes) =
                    (self.encoder.record(), self.encoder.decoded_bytes() as u32);
                ready!(writer.poll_columns(
                    cx,
                    Columns { partition, rows, decoded_bytes, record },
                    taken
                ))?;
            }
            let next = self.pool.encode_piece(&mut self.encoder).map_err(unusable)?;
            self.piece = next.map(|(partition, rows)| Piece { partition, rows, taken: 0 });
            if self.piece.is_none() {
                return Poll::Ready(Ok(()));
            }
            if started.elapsed() > LONGEST_POLL {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
        }
    }
}

/// The name and parameters of a field's extension type.
fn extension(field: &Field) -> Option<(&str, &str)> {
    Some((field.extension_type_name()?, field.extension_type_metadata().unwrap_or_default()))
}

fn unusable(error: ArrowError) -> Error {
    match error {
        ArrowError::MemoryError(_) => {
            Error::limit(format!("the bytes in a row are over the limit of {MAX_RECORD_BYTES}"))
        }
        _ => Error::invalid(format!("a batch is not valid Arrow data: {error}")),
    }
}
