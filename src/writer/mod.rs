//! Turns one map attempt's records into one object.

pub mod arena;
mod background;
mod batch;
mod blocks;
mod chunks;
mod columns;
mod destination;
mod intake;
mod lanes;
mod object;
mod options;
mod pending;
mod pipeline;
mod policy;
mod sealer;
mod series;
mod spill;
mod traced;

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use bytes::Bytes;
use tokio_util::sync::CancellationToken;

pub use batch::Batch;
pub use options::{Commit, WriterOptions};
pub use pending::PendingUpload;
pub(crate) use pipeline::LONGEST_POLL;

use crate::base::counters::{Meter, WaitClock};
use crate::base::error::{Error, MapAttempt, Result};
use crate::base::fork::Shared;
use crate::base::limits::{self, KIB, MAX_ATTACHMENT_BYTES, MIB};
use crate::base::random;
use crate::codec::{Compression, Encoder, Signer};
use crate::encryption;
use crate::format::object::{Object, ObjectId};
use crate::format::shuffle::Shuffle;
use crate::memory::Account;
use crate::resources::Resources;
use crate::trace::Recording;
use crate::trace::events::Event;
use background::Background;
use blocks::BlockMaker;
use destination::Destination;
use intake::Intake;
use object::{Description, ObjectWriter, Stored};
use pipeline::Pipeline;
use policy::Policy;
use spill::Spills;

/// In base64, a location with this much index still fits the 64 KiB strings of Java's streams.
const MAX_INLINE_INDEX_BYTES: usize = 40 * KIB;
/// What all the indexes in one shuffle's locations may take, on the driver and on each executor.
const INLINE_INDEX_BYTES_PER_SHUFFLE: usize = 32 * MIB;

/// Writes the output of one attempt of one map. Records of a partition keep their order.
///
/// Nothing can be read until [`commit`](Self::commit) succeeds. Dropping a writer before that
/// aborts it. A bad partition or length refuses the whole call and leaves the writer as it was;
/// any other error aborts it. So does dropping the future of a write before it ends: each later
/// write fails, and so does the commit.
pub struct Writer {
    resources: Shared<Resources>,
    id: ObjectId,
    partitions: u32,
    account: Arc<Account>,
    /// The error is what any further call gets.
    pipeline: Result<Box<Pipeline>>,
    intake: Intake,
    attachment: Option<Bytes>,
    attachment_hash: Option<u64>,
    /// From the call that makes a write's future until that future ends.
    is_writing: bool,
    is_committing: bool,
    /// Set by an abort, and fired when its clean-up has ended.
    cleaned: Option<CancellationToken>,
    waits: WaitClock,
    meter: Meter,
    trace: Option<Box<Recording>>,
}

fn aborted() -> Error {
    Error::cancelled("the writer was aborted")
}

impl Writer {
    pub(crate) fn new(
        resources: &Shared<Resources>,
        shuffle: &Shuffle,
        output: MapAttempt,
        options: WriterOptions,
    ) -> Result<Self> {
        let nonce = options.nonce.map_or_else(random::nonce, Ok)?;
        let id = ObjectId { shuffle: shuffle.key.clone(), output, nonce };
        let account = resources.memory.account();
        let mut pipeline = assemble(resources, &account, shuffle, &id, &options)?;
        pipeline.inline(options.inline_bytes);
        Ok(Self {
            resources: resources.clone(),
            id,
            partitions: shuffle.partitions(),
            account,
            pipeline: Ok(Box::new(pipeline)),
            intake: Intake::new(options.content_hash),
            attachment: None,
            attachment_hash: None,
            is_writing: false,
            is_committing: false,
            cleaned: None,
            waits: WaitClock::default(),
            meter: Meter::current(),
            trace: None,
        })
    }

    /// Adds one record. [`write_batch`](Self::write_batch) costs less for each.
    pub fn write(&mut self, partition: u32, record: &[u8]) -> impl Future<Output = Result<()>> {
        let begun = self.begin_write();
        async move {
            begun?;
            let (lengths, partitions) = ([record.len() as u32], [partition]);
            let batch = batch::check_record_length(record.len())
                .and_then(|()| Batch::new(record, &lengths, &partitions));
            let outcome = async { self.take(batch?).await }.await;
            self.end_write(outcome)
        }
    }

    /// Adds records, waiting for I/O only if the writer's share of memory is full.
    pub fn write_batch(&mut self, batch: Batch<'_>) -> impl Future<Output = Result<()>> {
        let begun = self.begin_write();
        async move {
            begun?;
            let outcome = self.take(batch).await;
            self.end_write(outcome)
        }
    }

    /// Stores what is left and makes the output durable. On an error, or if the future is dropped
    /// before it ends, the object is removed.
    pub async fn commit(mut self) -> Result<Commit> {
        let outcome = poll_fn(|cx| self.poll_commit(cx)).await;
        self.start_abort().await;
        outcome
    }

    /// Discards the output, and waits until what was stored is removed.
    pub async fn abort(mut self) {
        self.start_abort().await;
    }

    /// The bytes that this writer holds, including those being uploaded.
    pub fn memory_used(&self) -> u64 {
        self.account.used.now() as u64
    }

    pub(crate) fn check_process(&self) -> Result<()> {
        self.resources.check_process()
    }

    /// Call it when a write's future is made, since one that is never polled loses records too.
    pub(crate) fn begin_write(&mut self) -> Result<()> {
        self.check_process()?;
        if std::mem::replace(&mut self.is_writing, true) {
            return Err(self.give_up());
        }
        Ok(())
    }

    pub(crate) fn end_write(&mut self, outcome: Result<()>) -> Result<()> {
        self.is_writing = false;
        outcome
    }

    /// Fails the writer, because records that its caller meant to write are not in it.
    pub(crate) fn give_up(&mut self) -> Error {
        self.fail(Error::invalid("a write was given up before it ended, so records are missing"))
    }

    /// For layers above the writer that gather records of their own.
    pub(crate) fn account(&self) -> &Arc<Account> {
        &self.account
    }

    /// The most that the account may hold for now.
    pub(crate) fn share(&self) -> usize {
        self.pipeline.as_ref().map_or(0, |pipeline| pipeline.share())
    }

    /// Tries to get the budget to cover `extra` bytes more than the account holds.
    pub(crate) fn can_hold(&mut self, extra: usize) -> bool {
        self.pipeline.as_mut().is_ok_and(|pipeline| pipeline.can_hold(extra))
    }

    /// As [`WriterOptions::inline`], for a writer that is open already.
    pub(crate) fn inline(&mut self, bytes: usize) -> Result<()> {
        let pipeline = self.pipeline.as_mut().map_err(|error| error.clone())?;
        pipeline.inline(bytes);
        Ok(())
    }

    /// Stores `attachment` once in the object, for `Client::attachment`. Call it before commit.
    pub(crate) fn attach(&mut self, attachment: Bytes) -> Result<()> {
        self.check_open()?;
        limits::check("bytes in a schema", attachment.len(), MAX_ATTACHMENT_BYTES)?;
        self.attachment_hash = Some(xxhash_rust::xxh3::xxh3_64(&attachment));
        if let Some(trace) = &mut self.trace {
            trace.add(&Event::Attachment(&attachment));
        }
        self.attachment = Some(attachment);
        Ok(())
    }

    /// Advances `batch` past the records taken. After `Pending`, call again with what is left: the
    /// start of its first record may have been taken too, if that is over 1 MiB.
    pub(crate) fn poll_write(
        &mut self,
        cx: &mut task::Context<'_>,
        batch: &mut Batch<'_>,
    ) -> Poll<Result<()>> {
        if let Some(trace) = self.trace.take() {
            return self.poll_write_traced(trace, cx, batch);
        }
        self.check_open()?;
        self.check_partition(batch.partitions.iter().copied().max().unwrap_or(0))?;
        self.drive(|pipeline, intake| intake.poll_batch(cx, pipeline, batch))
    }

    /// The output is committed only once this has returned it.
    pub(crate) fn poll_commit(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<Commit>> {
        self.check_process()?;
        if let Some(trace) = self.trace.take() {
            return self.poll_commit_traced(trace, cx);
        }
        let is_first_poll = !std::mem::replace(&mut self.is_committing, true);
        if is_first_poll && (self.is_writing || self.intake.is_inside_record()) {
            return Poll::Ready(Err(self.give_up()));
        }
        if let Some(attachment) = self.attachment.clone() {
            let partition = self.partitions;
            ready!(self.drive(|pipeline, intake| {
                intake.poll_record(cx, pipeline, partition, &attachment)
            }))?;
            self.attachment = None;
        }
        let attachment_hash = self.attachment_hash;
        let Stored { location, sizes, spilled_bytes } =
            ready!(self.drive(|pipeline, _| pipeline.poll_finish(cx, attachment_hash)))?;
        let committed = Err(Error::invalid("the writer is already committed"));
        let background = std::mem::replace(&mut self.pipeline, committed)?.into_background();
        let (counters, _metered) = (&self.resources.counters, self.meter.enter());
        counters.bytes_uncompressed.add(sizes.iter().map(|size| size.record_bytes).sum());
        counters.bytes_compressed.add(sizes.iter().map(|size| size.stored_bytes).sum());
        let upload = background.upload_rest(&self.resources.runtime, &self.id);
        let (content_hash, peak_memory) =
            (self.intake.content_hash, self.account.used.peak() as u64);
        Poll::Ready(Ok(Commit {
            location,
            content_hash,
            sizes,
            spilled_bytes,
            peak_memory,
            upload,
        }))
    }

    /// Takes effect at once, unless the writer is committed. The future only reports the end of
    /// the clean-up, and may be dropped.
    pub(crate) fn start_abort(&mut self) -> impl Future<Output = ()> + Send + use<> {
        self.close(aborted());
        let cleaned = self.cleaned.clone();
        async move {
            if let Some(cleaned) = cleaned {
                cleaned.cancelled().await;
            }
        }
    }

    async fn take(&mut self, mut batch: Batch<'_>) -> Result<()> {
        poll_fn(|cx| self.poll_write(cx, &mut batch)).await
    }

    fn check_open(&self) -> Result<()> {
        self.pipeline.as_ref().map_err(Error::clone)?;
        if self.is_committing {
            return Err(Error::invalid("the writer is being committed, and takes no more records"));
        }
        Ok(())
    }

    fn check_partition(&self, partition: u32) -> Result<()> {
        let (id, count) = (self.id.shuffle.id, self.partitions);
        if partition >= count {
            let message = format!("no partition {partition}: shuffle {id} has {count} partitions");
            return Err(Error::invalid(message));
        }
        Ok(())
    }

    fn drive<T>(
        &mut self,
        step: impl FnOnce(&mut Pipeline, &mut Intake) -> Poll<Result<T>>,
    ) -> Poll<Result<T>> {
        let pipeline = self.pipeline.as_mut().map_err(|error| error.clone())?;
        let _metered = self.meter.enter();
        self.waits.resume(&self.resources.counters);
        pipeline.begin_poll();
        let outcome = step(pipeline, &mut self.intake);
        self.waits.pause_if(outcome.is_pending());
        outcome.map_err(|error| self.fail(error))
    }

    fn fail(&mut self, error: Error) -> Error {
        let error = error.context(format_args!("writing {}", self.id));
        self.close(error.clone());
        self.pipeline.as_ref().err().cloned().unwrap_or(error)
    }

    fn close(&mut self, reason: Error) {
        if let Err(inherited) = self.check_process() {
            // The upload and the trace are the parent's, and so is any clean-up to wait for.
            let pipeline = std::mem::replace(&mut self.pipeline, Err(inherited));
            return std::mem::forget((pipeline, self.trace.take(), self.cleaned.take()));
        }
        if self.pipeline.is_ok()
            && let Ok(pipeline) = std::mem::replace(&mut self.pipeline, Err(reason))
        {
            let _metered = self.meter.enter();
            let cleaned = self.cleaned.insert(CancellationToken::new()).clone();
            pipeline.into_background().abort(&self.resources.runtime, cleaned);
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.close(aborted());
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Writer({})", self.id)
    }
}

fn assemble(
    resources: &Shared<Resources>,
    account: &Arc<Account>,
    shuffle: &Shuffle,
    id: &ObjectId,
    options: &WriterOptions,
) -> Result<Pipeline> {
    let (settings, stores, counters) =
        (&resources.settings, &resources.stores, &resources.counters);
    let key = id.key();
    let writer_tag = ObjectId::writer_tag(&key);
    let cancel = CancellationToken::new();
    let upload = stores.upload(writer_tag.into(), &key, cancel.clone());
    let is_file_system = upload.root().is_file_system();

    let master = settings.encryption_key.as_ref();
    let (encryption, cipher) = master.map(encryption::start).transpose()?.unzip();
    let compression = match settings.compression {
        Compression::Lz4 if options.precompressed => Compression::None,
        chosen => chosen,
    };
    let encoder = Encoder::new(compression, options.fixed_width);
    let partitions = shuffle.partitions();
    let policy = Policy::new(partitions, encoder.block_target(), is_file_system);
    let blocks = BlockMaker::new(encoder, cipher, writer_tag);

    let spills = Spills::new(&settings.spill_dirs, account, counters, &cancel);
    let is_slow = !is_file_system || settings.merge.latency.is_some_and(|it| !it.is_zero());
    let cache = (options.upload_behind && is_slow).then_some(&stores.cache);
    let destination = Destination::new(upload, cache, account, &cancel);
    let object = ObjectWriter::new(destination, spills, account, &cancel);
    let description = Description {
        object: Object { id: id.clone(), encryption, attachment: None },
        signer: master.zip(encryption).map(|(master, it)| Signer::new(master, &it.salt)),
        partitions,
        attachment_hash: None,
        has_columns: false,
        inline_index_bytes: MAX_INLINE_INDEX_BYTES
            .min(INLINE_INDEX_BYTES_PER_SHUFFLE / shuffle.maps() as usize),
        inline_bytes: 0,
    };
    Pipeline::new(resources, account, policy, blocks, Background::new(object, cancel), description)
}
