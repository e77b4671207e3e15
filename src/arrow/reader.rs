//! The public reader of record batches.

use std::cell::RefCell;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};

use super::columns::BatchDecoder;
use super::ipc::decode_schema;
use super::unchecked::skip_arrow_validation;
use crate::{Client, Error, Plan, Reader, ReaderStats, Result};

/// Reads what [`ArrowWriter`](super::ArrowWriter)s wrote. Rows of one map and partition come in
/// the order written.
///
/// Missing or damaged data is an error that names the shuffle and map, never an early end. An error
/// is final: each later call repeats it. Dropping a future loses nothing.
pub struct ArrowReader {
    reader: Reader,
    fetching: BoxFuture<'static, Result<SchemaRef>>,
    schema: Option<Result<SchemaRef>>,
    decoder: BatchDecoder,
    failure: Option<Error>,
}

impl Client {
    /// Starts to read the Arrow batches in `plans`, as [`reader`](Self::reader) does records.
    pub fn arrow_reader(&self, plans: &[Plan]) -> Result<ArrowReader> {
        let reader = self.reader(plans)?;
        let fetching = fetch_schema(self.clone(), one_output(plans)?).boxed();
        let decoder = BatchDecoder::new(skip_arrow_validation(&self.resources.settings));
        Ok(ArrowReader { reader, fetching, schema: None, decoder, failure: None })
    }
}

/// A plan for any one of the outputs, once they are all seen to have the same schema.
fn one_output(plans: &[Plan]) -> Result<Option<Plan>> {
    let mut first = None;
    for (plan, part) in
        plans.iter().flat_map(|plan| plan.parts.iter().map(move |part| (plan, part)))
    {
        let id = &part.object.id;
        let Some(attachment) = &part.object.attachment else {
            return Err(Error::invalid(format!("{id} was not written as Arrow batches")));
        };
        let (_, other, hash) = *first.get_or_insert((plan, part, attachment.hash));
        if hash != attachment.hash {
            let other = &other.object.id;
            return Err(Error::invalid(format!(
                "{other} and {id} have different schemas, or different metadata in them"
            )));
        }
    }
    Ok(first.map(|(plan, part, _)| Plan::of(&plan.shuffle, vec![part.clone()])))
}

thread_local! {
    /// With its message. Decoding it can take longer than reading a small partition.
    static LATEST_SCHEMA: RefCell<Option<(Bytes, SchemaRef)>> = const { RefCell::new(None) };
}

async fn fetch_schema(client: Client, plan: Option<Plan>) -> Result<SchemaRef> {
    let Some(plan) = plan else { return Ok(Arc::new(Schema::empty())) };
    let message = client.attachment(&plan).await?.unwrap_or_default();
    if let Some((_, schema)) = LATEST_SCHEMA.with_borrow(Clone::clone).filter(|it| it.0 == message)
    {
        return Ok(schema);
    }
    let schema = decode_schema(&message).map_err(|error| {
        plan.parts[0].object.id.blame(Error::corrupt(format!("its schema is not valid: {error}")))
    })?;
    LATEST_SCHEMA.set(Some((message, schema.clone())));
    Ok(schema)
}

impl ArrowReader {
    /// The writers' schema. It has no fields if the plans have no maps.
    pub async fn schema(&mut self) -> Result<SchemaRef> {
        poll_fn(|cx| self.poll_schema(cx)).await
    }

    /// The next batch and its partition, or `None` once all have been read. A batch has at least
    /// one row, owns its memory, and is no longer counted in the client's budget.
    pub async fn next(&mut self) -> Result<Option<(u32, RecordBatch)>> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// The rest of the batches as a stream, which ends after an error.
    pub fn into_stream(self) -> BoxStream<'static, Result<(u32, RecordBatch)>> {
        let step =
            |mut reader: Self| async move { Ok(reader.next().await?.map(|batch| (batch, reader))) };
        stream::try_unfold(self, step).fuse().boxed()
    }

    /// The bytes that this reader holds, including those being fetched.
    pub fn memory_used(&self) -> u64 {
        self.reader.memory_used()
    }

    /// What it has done so far.
    pub fn stats(&self) -> ReaderStats {
        self.reader.stats()
    }

    pub(crate) fn poll_schema(&mut self, cx: &mut Context) -> Poll<Result<SchemaRef>> {
        self.reader.check_process()?;
        Poll::Ready(match &self.schema {
            Some(schema) => schema.clone(),
            None => self.schema.insert(ready!(self.fetching.poll_unpin(cx))).clone(),
        })
    }

    pub(crate) fn poll_next(
        &mut self,
        cx: &mut Context,
    ) -> Poll<Result<Option<(u32, RecordBatch)>>> {
        if let Some(failure) = &self.failure {
            return Poll::Ready(Err(failure.clone()));
        }
        let schema = ready!(self.poll_schema(cx))?;
        if !ready!(self.reader.poll_fill(cx))? {
            return Poll::Ready(Ok(None));
        }
        let records = self.reader.records();
        let partition = records.partition();
        let record = &records.data()[..records.lengths()[0] as usize];
        let batch = self.decoder.decode(record, &schema).map_err(|error| {
            let error = Error::corrupt(format!("it has invalid Arrow data: {error}"));
            self.failure.insert(records.blame(error)).clone()
        })?;
        self.reader.consume(1);
        Poll::Ready(Ok(Some((partition, batch))))
    }
}

impl fmt::Debug for ArrowReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("ArrowReader").field(&self.stats()).finish()
    }
}
