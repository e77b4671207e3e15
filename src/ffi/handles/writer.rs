//! A writer that several threads may write to, commit and abort at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use super::signal::Signal;
use super::staging::{Staging, total_length};
use super::table::{self, Object};
use super::unfinished::Unfinished;
use super::{Amount, ClientHandle, Deadline, Handle, Operation, Reply};
use crate::arrow::{Partitions, Stage};
use crate::base::limits;
use crate::format::block::MAX_BLOCK_BYTES;
use crate::{Batch, Error, PendingUpload, Result, Shuffle, Writer, WriterOptions};

pub(crate) struct WriterHandle {
    /// Commit and abort both settle the outcome under this lock, so there is only one.
    state: Mutex<State>,
    signal: Signal,
    last_memory_used: AtomicU64,
    partitions: u32,
    client: ClientHandle,
}

enum State {
    Open(Box<Open>),
    Committed(Arc<Reply>, Option<PendingUpload>),
    /// Holds the end of the clean-up.
    Aborted(Shared<BoxFuture<'static, ()>>),
}

struct Open {
    writer: Writer,
    staging: Staging,
    unfinished: Unfinished,
    /// Set for a writer of Arrow batches.
    arrow: Option<Stage>,
    committing: bool,
}

impl State {
    fn writable(&mut self) -> Result<&mut Open> {
        match self.open()? {
            Open { arrow: Some(_), .. } => {
                Err(Error::invalid("an Arrow writer takes only batches"))
            }
            open => Ok(open),
        }
    }

    fn arrow(&mut self) -> Result<(&mut Stage, &mut Writer)> {
        match self.open()? {
            Open { arrow: Some(stage), writer, .. } => Ok((stage, writer)),
            _ => Err(Error::invalid("this writer takes records, not Arrow batches")),
        }
    }

    fn open(&mut self) -> Result<&mut Open> {
        match self {
            Self::Open(open) if !open.committing => Ok(open),
            Self::Aborted(_) => Err(aborted()),
            _ => Err(Error::invalid("a writer takes no records after its commit has begun")),
        }
    }

    fn memory_used(&self) -> u64 {
        match self {
            Self::Open(open) => open.writer.memory_used() + open.staging.memory_used(),
            _ => 0,
        }
    }
}

impl WriterHandle {
    pub(crate) fn open(
        client: &ClientHandle,
        shuffle: &Shuffle,
        map: u32,
        attempt: u64,
        options: WriterOptions,
    ) -> Result<Handle> {
        let writer = client.client.writer(shuffle, map, attempt, options)?;
        Ok(Self::insert(client, shuffle, writer, None))
    }

    pub(crate) fn open_arrow(
        client: &ClientHandle,
        shuffle: &Shuffle,
        map: u32,
        attempt: u64,
        options: WriterOptions,
        schema: SchemaRef,
    ) -> Result<Handle> {
        let (writer, stage) = Stage::open(&client.client, shuffle, map, attempt, options, schema)?;
        Ok(Self::insert(client, shuffle, writer, Some(stage)))
    }

    fn insert(
        client: &ClientHandle,
        shuffle: &Shuffle,
        writer: Writer,
        arrow: Option<Stage>,
    ) -> Handle {
        let (staging, unfinished) = Default::default();
        let open = Open { writer, staging, unfinished, arrow, committing: false };
        table::insert(Self {
            state: Mutex::new(State::Open(Box::new(open))),
            signal: client.new_signal(),
            last_memory_used: AtomicU64::new(0),
            partitions: shuffle.partitions(),
            client: client.clone(),
        })
    }

    /// Calls `import`, with `arrow.validate`, once the batch before is copied, and says whether that
    /// was in time. What is left to copy when time is up falls to the next call.
    pub(crate) fn write_arrow(
        &self,
        partitions: Partitions<'_>,
        import: impl FnOnce(bool) -> Result<RecordBatch>,
        deadline: Deadline,
    ) -> Result<bool> {
        let mut import = Some(import);
        self.wait(deadline, |state, cx| {
            let (stage, writer) = state.arrow()?;
            ready!(stage.poll_ready(writer, cx))?;
            if let Some(import) = import.take() {
                stage.accept(
                    partitions,
                    import(self.client.client.resources.settings.arrow_validate)?,
                )?;
            }
            stage.poll_ready(writer, cx)
        })?;
        Ok(import.is_none())
    }

    /// Says whether the last batch has been copied and released.
    pub(crate) fn finish_arrow(&self, deadline: Deadline) -> Result<bool> {
        let finished = self.wait(deadline, |state, cx| {
            let (stage, writer) = state.arrow()?;
            stage.poll_ready(writer, cx)
        })?;
        Ok(finished.is_some())
    }

    /// Returns how many records were taken. Each is taken whole or not at all.
    pub(crate) fn write(
        &self,
        data: &[u8],
        lengths: &[u32],
        partitions: &[u32],
        deadline: Deadline,
    ) -> Result<Amount> {
        let mut rest = Batch::new(data, lengths, partitions)?;
        let mut taken = Amount::default();
        self.wait(deadline, |state, cx| {
            let Open { writer, staging, unfinished, .. } = state.writable()?;
            ready!(staging.poll_drain(writer, cx))?;
            let first = taken.records;
            if writer.poll_write(cx, &mut rest)?.is_ready() {
                unfinished.note(lengths, partitions, first..lengths.len(), 0);
                taken = Amount { records: lengths.len(), bytes: data.len() };
                return Poll::Ready(Ok(()));
            }
            let next = lengths.len() - rest.len();
            taken.bytes += total_length(&lengths[taken.records..next]);
            taken.records = next;
            // The writer may hold the start of a large record, and would take the next thread's
            // record for the rest of it.
            let length = lengths.get(next).map_or(0, |&length| length as usize);
            if length > MAX_BLOCK_BYTES {
                let (record, after) = data[taken.bytes..].split_at(length);
                staging.fill(writer, &lengths[next..=next], &partitions[next..], length, |to| {
                    to.copy_from_slice(record);
                    Ok(())
                })?;
                taken = Amount { records: next + 1, bytes: taken.bytes + length };
                rest = Batch::new(after, &lengths[next + 1..], &partitions[next + 1..])?;
            }
            unfinished.note(lengths, partitions, first..taken.records, data.len() - taken.bytes);
            Poll::Pending
        })?;
        Ok(taken)
    }

    /// As [`write`](Self::write), for records that have to be fetched: `copy` fills a buffer from
    /// an offset in their data.
    pub(crate) fn write_copies(
        &self,
        lengths: &[u32],
        partitions: &[u32],
        deadline: Deadline,
        mut copy: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<Amount> {
        self.check(lengths, partitions)?;
        let total = total_length(lengths);
        let mut taken = Amount::default();
        // The lock is let go between chunks, so that a long batch does not hold up a cancel.
        loop {
            let progress = self.wait(deadline, |state, cx| {
                let Open { writer, staging, unfinished, .. } = state.writable()?;
                ready!(staging.poll_drain(writer, cx))?;
                if taken.records == lengths.len() {
                    return Poll::Ready(Ok(()));
                }
                let Amount { records, bytes } = taken;
                let (lengths, partitions) = (&lengths[records..], &partitions[records..]);
                let chunk = staging
                    .fill(writer, lengths, partitions, total - bytes, |to| copy(bytes, to))?;
                unfinished.note(lengths, partitions, 0..chunk.records, total - bytes - chunk.bytes);
                taken = Amount { records: records + chunk.records, bytes: bytes + chunk.bytes };
                staging.poll_drain(writer, cx)
            })?;
            if progress.is_none() || taken.records == lengths.len() {
                return Ok(taken);
            }
        }
    }

    /// The writer sees one chunk at a time, so only this can refuse the batch as a whole.
    fn check(&self, lengths: &[u32], partitions: &[u32]) -> Result<()> {
        let longest = lengths.iter().fold(0, |longest, &length| length.max(longest));
        if longest as usize > limits::MAX_RECORD_BYTES {
            return Err(Error::limit(format!(
                "a record of {longest} bytes is over the limit of {}",
                limits::MAX_RECORD_BYTES
            )));
        }
        let highest = partitions.iter().fold(0, |highest, &partition| partition.max(highest));
        if highest >= self.partitions && !partitions.is_empty() {
            return Err(Error::invalid(format!(
                "partition {} is out of range: the shuffle has {} partitions",
                highest.cast_signed(),
                self.partitions
            )));
        }
        Ok(())
    }

    /// Gives the same answer each time, once there is one.
    pub(crate) fn commit(&self, deadline: Deadline) -> Result<Option<Arc<Reply>>> {
        self.wait(deadline, |state, cx| {
            let open = match state {
                State::Open(open) => open,
                State::Committed(reply, _) => return Poll::Ready(Ok(reply.clone())),
                State::Aborted(_) => return Poll::Ready(Err(aborted())),
            };
            open.committing = true;
            if !open.unfinished.is_empty() {
                return Poll::Ready(Err(open.writer.give_up()));
            }
            ready!(open.staging.poll_drain(&mut open.writer, cx))?;
            let commit = match &mut open.arrow {
                Some(stage) => stage.poll_commit(&mut open.writer, cx),
                None => open.writer.poll_commit(cx),
            };
            let mut commit = ready!(commit)?;
            let upload = commit.upload.take();
            let reply = Arc::new(Reply::from(commit));
            *state = State::Committed(reply.clone(), upload);
            Poll::Ready(Ok(reply))
        })
    }

    pub(crate) fn inline(&self, bytes: usize) -> Result<()> {
        self.state.lock().open()?.writer.inline(bytes)
    }

    pub(crate) fn pending_upload(&self) -> Option<PendingUpload> {
        match &*self.state.lock() {
            State::Committed(_, upload) => upload.clone(),
            _ => None,
        }
    }

    pub(crate) fn wait_for_upload(&self) -> Option<Handle> {
        Some(Operation::start(&self.client, self.pending_upload()?.wait(), Reply::from))
    }

    /// Aborts now, unless committed. The operation only reports the end of the clean-up.
    pub(crate) fn abort(&self) -> Handle {
        self.cancel();
        let clean_up = match &*self.state.lock() {
            State::Aborted(clean_up) => clean_up.clone().boxed(),
            _ => async {}.boxed(),
        };
        Operation::start(&self.client, clean_up.map(Ok), Reply::from)
    }

    fn wait<T>(
        &self,
        deadline: Deadline,
        mut poll: impl FnMut(&mut State, &mut Context<'_>) -> Poll<Result<T>>,
    ) -> Result<Option<T>> {
        self.signal.wait(&self.state, deadline, |state, cx| {
            let result = poll(state, cx);
            self.last_memory_used.store(state.memory_used(), Ordering::Relaxed);
            result
        })
    }
}

impl Object for WriterHandle {
    fn name() -> &'static str {
        "a writer"
    }

    fn cancel(&self) {
        let mut state = self.state.lock();
        self.signal.wake();
        if let State::Open(open) = &mut *state {
            *state = State::Aborted(open.writer.start_abort().boxed().shared());
        }
    }

    fn memory_used(&self) -> u64 {
        match self.state.try_lock() {
            Some(state) => state.memory_used(),
            None => self.last_memory_used.load(Ordering::Relaxed),
        }
    }

    fn signal(&self) -> Option<&Signal> {
        Some(&self.signal)
    }
}

fn aborted() -> Error {
    Error::cancelled("the writer was aborted")
}
