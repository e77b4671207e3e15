//! The calls of a reader that is being traced.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::task::{self, Poll};
use std::time::Instant;

use super::Reader;
use crate::base::error::Result;
use crate::format::plan::Plan;
use crate::trace::events::Event;
use crate::trace::outline::{Outcome, Role};
use crate::trace::{Labels, Tracer};

impl Reader {
    /// Starts a trace of this new reader, if the settings choose it.
    pub(crate) fn traced(
        mut self,
        tracer: Option<&Tracer>,
        labels: &Labels,
        plans: &[Plan],
    ) -> Self {
        if let (Some(tracer), Some(first)) = (tracer, plans.first()) {
            *self.trace =
                tracer.start(&self.context.resources, labels, &first.shuffle, Role::reader(plans));
        }
        if let Some(trace) = &mut *self.trace {
            plans.iter().for_each(|plan| trace.add(&Event::Plan(&plan.to_bytes())));
        }
        if let Some(failure) = &self.failure {
            self.end_trace(Outcome::Failed(failure.to_string()));
        }
        self
    }

    #[cold]
    pub(super) fn poll_records_traced(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<bool>> {
        let own_before = self.trace.as_ref().map_or(0, |trace| trace.own_nanos);
        let began = Instant::now();
        let ended = catch_unwind(AssertUnwindSafe(|| self.poll_records(cx)));
        let (nanos, stats) = (began.elapsed().as_nanos() as u64, self.stats());
        if let Some(trace) = &mut *self.trace {
            let own = trace.own_nanos - own_before;
            let figures = trace.figures();
            figures.busy_nanos += nanos.saturating_sub(own);
            (figures.stored_bytes, figures.requests) = (stats.stored_bytes, stats.requests);
            figures.wait_nanos = stats.wait_nanos;
            figures.peak_memory = self.account.used.peak() as u64;
        }
        match &ended {
            Ok(Poll::Pending | Poll::Ready(Ok(true))) => {}
            Ok(Poll::Ready(Ok(false))) => self.end_trace(Outcome::Finished),
            Ok(Poll::Ready(Err(error))) => self.end_trace(Outcome::Failed(error.to_string())),
            Err(_) => self.end_trace(Outcome::panicked()),
        }
        ended.unwrap_or_else(|panic| resume_unwind(panic))
    }

    pub(crate) fn peak_memory(&self) -> u64 {
        self.account.used.peak() as u64
    }

    fn end_trace(&mut self, outcome: Outcome) {
        if let Some(mut trace) = self.trace.take() {
            trace.set_outcome(outcome);
        }
    }
}
