//! Runs a writer's I/O off the caller's thread, one job at a time.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::object::{ObjectWriter, Stored};
use super::pending::PendingUpload;
use crate::base::error::Result;
use crate::base::runtime::Runtime;
use crate::format::object::ObjectId;

pub(super) struct Background {
    /// Locked by each job for its whole run, so an abort comes strictly before or after one.
    object: Arc<Mutex<Option<ObjectWriter>>>,
    cancel: CancellationToken,
    job: Option<JoinHandle<Result<Option<Stored>>>>,
    has_started: bool,
}

impl Background {
    pub(super) fn new(object: ObjectWriter, cancel: CancellationToken) -> Self {
        Self { object: Arc::new(Mutex::new(Some(object))), cancel, job: None, has_started: false }
    }

    pub(super) fn has_started(&self) -> bool {
        self.has_started
    }

    /// The job before must have been polled to its end.
    pub(super) fn start(
        &mut self,
        runtime: &Runtime,
        job: impl FnOnce(&mut ObjectWriter) -> Result<Option<Stored>> + Send + 'static,
    ) {
        assert!(self.job.is_none(), "a writer's jobs must run in order");
        let object = self.object.clone();
        let job = move || object.lock().as_mut().map_or_else(|| Err(super::aborted()), job);
        self.job = Some(runtime.spawn_to_completion(job));
        self.has_started = true;
    }

    /// Ready once no job is running, with what the last one gave.
    pub(super) fn poll_idle(&mut self, cx: &mut task::Context<'_>) -> Poll<Result<Option<Stored>>> {
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(None)) };
        let outcome = ready!(Pin::new(job).poll(cx));
        self.job = None;
        Poll::Ready(outcome?)
    }

    /// After the last job: starts to upload what that left on the disk, if anything.
    pub(super) fn upload_rest(self, runtime: &Runtime, id: &ObjectId) -> Option<PendingUpload> {
        let destination = self.object.lock().take()?.into_destination();
        let is_behind = destination.is_behind();
        is_behind.then(|| PendingUpload::start(runtime, destination, id.clone(), self.cancel))
    }

    /// Stops any job, removes what was stored, and then fires `cleaned`.
    pub(super) fn abort(self, runtime: &Runtime, cleaned: CancellationToken) {
        let cleaned = cleaned.drop_guard();
        self.cancel.cancel();
        if self.has_started {
            runtime.spawn_to_completion(move || {
                let object = self.object.lock().take();
                object.into_iter().for_each(ObjectWriter::abort);
                drop(cleaned);
            });
        }
    }
}
