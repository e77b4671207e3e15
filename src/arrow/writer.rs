//! The public writer of record batches.

use std::fmt;
use std::future::poll_fn;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::{Partitions, Stage};
use crate::{Client, Commit, Result, Shuffle, Writer, WriterOptions};

/// Writes the output of one attempt of one map as record batches. Rows of a partition keep their
/// order, but are regrouped into other batches.
///
/// Dropping it before [`commit`](Self::commit) aborts it. A bad partition, or a batch that does
/// not match the schema, refuses the whole call and leaves the writer as it was; any other error
/// aborts it. So does dropping the future of a write before it ends: each later write fails, and so
/// does the commit.
pub struct ArrowWriter {
    writer: Writer,
    stage: Stage,
}

impl Client {
    /// Starts the output of one attempt of one map, as Arrow batches. All maps of a shuffle must
    /// have the same schema. [`WriterOptions::content_hash`] hashes rows, however they were batched.
    pub fn arrow_writer(
        &self,
        shuffle: &Shuffle,
        map: u32,
        attempt: u64,
        options: WriterOptions,
        schema: SchemaRef,
    ) -> Result<ArrowWriter> {
        let (writer, stage) = Stage::open(self, shuffle, map, attempt, options, schema)?;
        Ok(ArrowWriter { writer, stage })
    }
}

impl ArrowWriter {
    /// Copies all rows of `batch` to one partition.
    pub fn write(
        &mut self,
        partition: u32,
        batch: &RecordBatch,
    ) -> impl Future<Output = Result<()>> {
        self.write_to(Partitions::All(partition), batch)
    }

    /// Copies each row of `batch` to the partition at its place in `partitions`.
    pub fn write_rows(
        &mut self,
        partitions: &[u32],
        batch: &RecordBatch,
    ) -> impl Future<Output = Result<()>> {
        self.write_to(Partitions::EachRow(partitions), batch)
    }

    /// As [`Writer::commit`]. The sizes count batches as records, and have their rows too.
    pub async fn commit(mut self) -> Result<Commit> {
        self.writer.check_process()?;
        let outcome = poll_fn(|cx| self.stage.poll_commit(&mut self.writer, cx)).await;
        self.abort().await;
        outcome
    }

    /// Discards the output, and waits until what was stored is removed.
    pub async fn abort(self) {
        drop(self.stage);
        self.writer.abort().await;
    }

    /// The bytes that this writer holds or has reserved for gathering rows.
    pub fn memory_used(&self) -> u64 {
        self.writer.memory_used()
    }

    fn write_to(
        &mut self,
        partitions: Partitions<'_>,
        batch: &RecordBatch,
    ) -> impl Future<Output = Result<()>> {
        let begun = self.writer.begin_write();
        async move {
            begun?;
            let outcome = self.copy(partitions, batch).await;
            self.writer.end_write(outcome)
        }
    }

    async fn copy(&mut self, partitions: Partitions<'_>, batch: &RecordBatch) -> Result<()> {
        poll_fn(|cx| self.stage.poll_ready(&mut self.writer, cx)).await?;
        self.stage.accept(partitions, batch.clone())?;
        poll_fn(|cx| self.stage.poll_ready(&mut self.writer, cx)).await
    }
}

impl fmt::Debug for ArrowWriter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("ArrowWriter").field(&self.writer).finish()
    }
}
