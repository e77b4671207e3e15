//! A client's background threads.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::counters::{metered, metered_call};
use crate::error::{Error, Result};
use crate::fork::Origin;

/// Each writer can hold a blocking thread that waits for a request, which can itself need one to
/// look up a name. So the pool must never be what runs out; idle threads leave.
const MAX_BLOCKING_THREADS: usize = 8192;
/// How long dropping a client waits for clean-up, which then goes on in the background.
const CLOSE_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Runtime {
    pub handle: Handle,
    /// The process that has the threads.
    pub origin: Origin,
    clean_ups: TaskTracker,
    /// Taken only by `drop`.
    owned: Option<tokio::runtime::Runtime>,
}

impl Runtime {
    pub(crate) fn new(threads: usize) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads)
            .max_blocking_threads(MAX_BLOCKING_THREADS)
            .thread_name("dovetail")
            .enable_all()
            .build()
            .map_err(|error| Error::unavailable(format!("cannot start I/O threads: {error}")))?;
        let handle = runtime.handle().clone();
        Ok(Self {
            handle,
            origin: Origin::here(),
            clean_ups: TaskTracker::new(),
            owned: Some(runtime),
        })
    }

    /// Starts `work`, which ends early if the result is dropped.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> AbortOnDropHandle<T> {
        AbortOnDropHandle::new(self.handle.spawn(metered(work)))
    }

    /// Runs `work` here, so that callers can await it on any executor.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.origin.check()?;
        self.spawn(work).await?
    }

    /// Starts work that is finished even if the client is dropped, and counts for no meter.
    pub(crate) fn spawn_finishing(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.clean_ups.spawn_on(work, &self.handle);
    }

    /// Starts blocking work that is finished even if the client is dropped.
    pub(crate) fn spawn_to_completion<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        self.clean_ups.spawn_blocking_on(metered_call(work), &self.handle)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let Some(runtime) = self.owned.take() else { return };
        let clean_ups = self.clean_ups.clone();
        let (closed, wait_for_close) = mpsc::channel::<()>();
        // On a thread of its own, since a runtime may not be stopped from inside any runtime.
        let closer = thread::Builder::new().name("dovetail-close".into()).spawn(move || {
            clean_ups.close();
            runtime.block_on(clean_ups.wait());
            runtime.shutdown_timeout(CLOSE_WAIT);
            drop(closed);
        });
        // A program may exit next, which would leave an aborted upload behind.
        if let Ok(closer) = closer
            && Handle::try_current().is_err()
            && wait_for_close.recv_timeout(CLOSE_WAIT) == Err(mpsc::RecvTimeoutError::Disconnected)
        {
            let _ = closer.join();
        }
    }
}
