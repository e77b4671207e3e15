//! Moves batches through the pool and into a writer as IPC records, inside the writer's budget.

use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};

use super::ipc::IpcEncoder;
use super::pool::Pool;
use crate::base::limits::{self, KIB, MAX_RECORD_BYTES, MIB};
use crate::memory::Charge;
use crate::{Batch, Client, Commit, Error, Result, Shuffle, Writer, WriterOptions};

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
    encoder: IpcEncoder,
    /// A piece that the writer has yet to take, and its partition.
    record: Option<(u32, Vec<u8>)>,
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
        if options.content_hash {
            return Err(Error::invalid(
                "an Arrow writer has no `content_hash`: its records depend on the memory at hand",
            ));
        }
        let (encoder, message) = IpcEncoder::new(&schema)
            .map_err(|error| Error::invalid(format!("the schema cannot be stored: {error}")))?;
        let mut writer = client.writer(shuffle, map, attempt, options)?;
        writer.attach(message.into())?;
        let stage = Self {
            pool: Pool::new(schema.clone()),
            schema,
            partitions: shuffle.partitions(),
            input: None,
            chunk_rows: CHUNK_GROWTH,
            reserved: Charge::new(writer.account(), 0),
            capacity: MIN_POOL_BYTES,
            is_flushing: false,
            encoder,
            record: None,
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
            (self.input, self.record, self.pool) = (None, None, Pool::new(self.schema.clone()));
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
        self.reserved.set(0);
        writer.poll_commit(cx)
    }

    fn poll_work(&mut self, writer: &mut Writer, cx: &mut Context) -> Poll<Result<()>> {
        loop {
            if self.is_flushing {
                ready!(self.poll_flush(writer, cx))?;
                self.is_flushing = false;
                self.capacity = self.capacity.min(self.largest_pool(writer));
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
        let chunk = input.batch.slice(input.next, rows);
        let row_bytes = match input.partitions[..] {
            [only] => self.pool.add(&chunk, &vec![only; rows])?,
            ref each => self.pool.add(&chunk, &each[input.next..][..rows])?,
        };
        let most = MAX_CHUNK_ROWS.min(self.chunk_rows.max(rows * CHUNK_GROWTH));
        self.chunk_rows = (self.chunk_bytes() / row_bytes).clamp(1, most);
        input.next += rows;
        Ok((rows < left).then_some(input))
    }

    fn chunk_bytes(&self) -> usize {
        CHUNK_BYTES.min(self.capacity / 2)
    }

    /// The writer needs the rest of its share for its arena and its blocks.
    fn largest_pool(&self, writer: &Writer) -> usize {
        let useful = self.partitions as usize * POOL_BYTES_PER_PARTITION + 2 * CHUNK_BYTES;
        (writer.share() / 4).min(useful).clamp(MIN_POOL_BYTES, MAX_POOL_BYTES)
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
            self.capacity = grown;
            self.reserved.set(grown.max(self.pool.bytes()));
        }
        true
    }

    fn poll_flush(&mut self, writer: &mut Writer, cx: &mut Context) -> Poll<Result<()>> {
        loop {
            if let Some((partition, record)) = &self.record {
                let (lengths, partitions) = ([record.len() as u32], [*partition]);
                ready!(writer.poll_write(cx, &mut Batch::new(record, &lengths, &partitions)?))?;
            }
            let (_, mut record) = self.record.take().unwrap_or_default();
            let Some((partition, piece)) = self.pool.take_piece().map_err(unusable)? else {
                return Poll::Ready(Ok(()));
            };
            record.clear();
            self.encoder.encode(&piece, &mut record).map_err(unusable)?;
            limits::check("bytes in a row", record.len(), MAX_RECORD_BYTES)?;
            self.record = Some((partition, record));
        }
    }
}

/// The name and parameters of a field's extension type.
fn extension(field: &Field) -> Option<(&str, &str)> {
    Some((field.extension_type_name()?, field.extension_type_metadata().unwrap_or_default()))
}

fn unusable(error: ArrowError) -> Error {
    Error::invalid(format!("a batch is not valid Arrow data: {error}"))
}
