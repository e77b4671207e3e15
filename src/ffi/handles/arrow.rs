//! A reader of Arrow batches, which can look at a batch before it hands it over.

use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, ready};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, RecordBatch, StructArray};
use parking_lot::Mutex;

use super::signal::Signal;
use super::table::{self, Object};
use super::{ClientHandle, Deadline, Handle};
use crate::arrow::ArrowReader;
use crate::{Error, Plan, ReaderStats, Result};

pub(crate) struct ArrowReaderHandle {
    /// Cancelling drops the reader, which stops its I/O, and leaves its last totals.
    state: Mutex<Result<Open, ReaderStats>>,
    signal: Signal,
    last_memory_used: AtomicU64,
}

struct Open {
    reader: ArrowReader,
    next: Option<(u32, RecordBatch)>,
}

impl Open {
    /// Ready with the next batch's partition, or `None` at the end.
    fn poll_peek(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<u32>>> {
        if self.next.is_none() {
            self.next = ready!(self.reader.poll_next(cx))?;
        }
        Poll::Ready(Ok(self.next.as_ref().map(|(partition, _)| *partition)))
    }
}

impl ArrowReaderHandle {
    pub(crate) fn open(client: &ClientHandle, plans: &[Plan]) -> Result<Handle> {
        let open = Open { reader: client.client.arrow_reader(plans)?, next: None };
        Ok(table::insert(Self {
            state: Mutex::new(Ok(open)),
            signal: client.new_signal(),
            last_memory_used: AtomicU64::new(0),
        }))
    }

    /// The outer `None` means that time is up, and the inner one the end.
    pub(crate) fn peek(&self, deadline: Deadline) -> Result<Option<Option<u32>>> {
        self.wait(deadline, Open::poll_peek)
    }

    pub(crate) fn schema(&self, deadline: Deadline) -> Result<Option<FFI_ArrowSchema>> {
        let schema = self.wait(deadline, |open, cx| open.reader.poll_schema(cx))?;
        let exported = schema.map(|schema| FFI_ArrowSchema::try_from(&*schema)).transpose();
        exported.map_err(|error| Error::invalid(format!("the schema cannot cross to C: {error}")))
    }

    /// The outer `None` means that time is up, and the inner one the end.
    pub(crate) fn next(&self, deadline: Deadline) -> Result<Option<Option<(u32, FFI_ArrowArray)>>> {
        let export = |(partition, batch): (u32, RecordBatch)| {
            (partition, FFI_ArrowArray::new(&StructArray::from(batch).into_data()))
        };
        self.wait(deadline, |open, cx| open.poll_peek(cx).map_ok(|_| open.next.take().map(export)))
    }

    pub(crate) fn stats(&self) -> ReaderStats {
        self.state.lock().as_ref().map_or_else(|last| *last, |open| open.reader.stats())
    }

    fn wait<T>(
        &self,
        deadline: Deadline,
        mut poll: impl FnMut(&mut Open, &mut Context<'_>) -> Poll<Result<T>>,
    ) -> Result<Option<T>> {
        self.signal.wait(&self.state, deadline, |state, cx| {
            let open = state.as_mut().map_err(|_| Error::cancelled("the reader was cancelled"))?;
            let outcome = poll(open, cx);
            self.last_memory_used.store(open.reader.memory_used(), Ordering::Relaxed);
            outcome
        })
    }
}

impl Object for ArrowReaderHandle {
    fn name() -> &'static str {
        "an Arrow reader"
    }

    fn cancel(&self) {
        let mut state = self.state.lock();
        self.signal.wake();
        if let Ok(open) = &*state {
            *state = Err(open.reader.stats());
        }
    }

    fn memory_used(&self) -> u64 {
        match self.state.try_lock() {
            Some(state) => state.as_ref().map_or(0, |open| open.reader.memory_used()),
            None => self.last_memory_used.load(Ordering::Relaxed),
        }
    }

    fn signal(&self) -> Option<&Signal> {
        Some(&self.signal)
    }
}
