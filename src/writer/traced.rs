//! The calls of a writer that is being traced.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::task::{self, Poll};
use std::time::Instant;

use super::{Batch, Commit, Writer, WriterOptions};
use crate::base::error::Result;
use crate::format::block::Columns;
use crate::format::shuffle::Shuffle;
use crate::trace::events::Event;
use crate::trace::outline::{Outcome, Role, WriterRole};
use crate::trace::{Labels, Recording, Tracer};

impl Writer {
    /// Starts a trace of this new writer, if the settings choose it.
    pub(crate) fn traced(
        mut self,
        tracer: Option<&Tracer>,
        labels: &Labels,
        of: &Shuffle,
        options: &WriterOptions,
    ) -> Self {
        if let Some(tracer) = tracer {
            let role = Role::Writer(WriterRole {
                output: self.id.output,
                maps: of.maps(),
                partitions: of.partitions(),
                fixed_width: options.fixed_width,
                content_hash: options.content_hash,
            });
            self.trace = tracer.start(&self.resources, labels, &of.key, role);
        }
        self
    }

    #[cold]
    pub(super) fn poll_write_traced(
        &mut self,
        trace: Box<Recording>,
        cx: &mut task::Context<'_>,
        batch: &mut Batch<'_>,
    ) -> Poll<Result<()>> {
        let Batch { data, lengths, partitions } = *batch;
        let call = |writer: &mut Self| (writer.poll_write(cx, batch), batch.len());
        self.observe(trace, call, |trace, survived| {
            // All of a batch that broke the writer is kept, since any of it may be the cause.
            let taken = lengths.len() - survived.map_or(0, |(_, left)| left);
            trace.add_input(data, &lengths[..taken], partitions);
        })
    }

    #[cold]
    pub(super) fn poll_columns_traced(
        &mut self,
        trace: Box<Recording>,
        cx: &mut task::Context<'_>,
        columns: Columns<'_>,
        taken: &mut usize,
    ) -> Poll<Result<()>> {
        let call = |writer: &mut Self| (writer.poll_columns(cx, columns, taken), ());
        self.observe(trace, call, |trace, survived| {
            if matches!(survived, None | Some((Poll::Ready(Ok(())), ()))) {
                trace.add_columns(columns);
            }
        })
    }

    #[cold]
    pub(super) fn poll_commit_traced(
        &mut self,
        trace: Box<Recording>,
        cx: &mut task::Context<'_>,
    ) -> Poll<Result<Commit>> {
        let call = |writer: &mut Self| (writer.poll_commit(cx), ());
        self.observe(trace, call, |trace, survived| {
            if let Some((Poll::Ready(Ok(Commit { sizes, spilled_bytes, .. })), ())) = survived {
                let held =
                    sizes.iter().map(|size| (size.partition, size.records, size.record_bytes));
                trace.add(&Event::Commit(held.collect()));
                trace.figures().stored_bytes = sizes.iter().map(|size| size.stored_bytes).sum();
                trace.figures().spilled_bytes = *spilled_bytes;
                trace.set_outcome(Outcome::Finished);
            }
        })
    }

    /// Makes a call while the trace is out of the writer, and gives `note` its result, or `None`
    /// if it broke the writer. The trace goes back only if the writer is still open.
    fn observe<T, U>(
        &mut self,
        mut trace: Box<Recording>,
        call: impl FnOnce(&mut Self) -> (Poll<Result<T>>, U),
        note: impl FnOnce(&mut Recording, Option<(&Poll<Result<T>>, U)>),
    ) -> Poll<Result<T>> {
        if self.pipeline.is_err() {
            return call(self).0;
        }
        let began = Instant::now();
        let ended = catch_unwind(AssertUnwindSafe(|| call(self)));
        let figures = trace.figures();
        figures.busy_nanos += began.elapsed().as_nanos() as u64;
        figures.wait_nanos = self.waits.total_nanos;
        figures.peak_memory = self.account.used.peak() as u64;
        match ended {
            Ok((Poll::Ready(Err(error)), _)) if self.pipeline.is_err() => {
                note(&mut trace, None);
                trace.set_outcome(Outcome::Failed(error.to_string()));
                Poll::Ready(Err(error))
            }
            Ok((outcome, detail)) => {
                note(&mut trace, Some((&outcome, detail)));
                self.trace = self.pipeline.is_ok().then_some(trace);
                outcome
            }
            Err(panic) => {
                note(&mut trace, None);
                trace.set_outcome(Outcome::panicked());
                drop(trace);
                resume_unwind(panic)
            }
        }
    }
}
