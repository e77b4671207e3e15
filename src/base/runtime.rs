//! A client's background threads, which are its own or lent by its host.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, RuntimeFlavor};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::base::counters::{metered, metered_call};
use crate::base::error::{Error, Result};
use crate::base::fork::Origin;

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
    /// Ends what would otherwise go on for ever in a runtime that outlives the client.
    closed: CancellationToken,
    /// `None` if the threads are the host's.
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
        Ok(Self::on(runtime.handle().clone(), Some(runtime)))
    }

    pub(crate) fn borrowed(handle: Handle) -> Result<Self> {
        if handle.runtime_flavor() != RuntimeFlavor::MultiThread {
            return Err(Error::invalid(
                "the Tokio runtime must be multi-threaded, since uploads and leases go on while \
                 nobody awaits them",
            ));
        }
        Ok(Self::on(handle, None))
    }

    fn on(handle: Handle, owned: Option<tokio::runtime::Runtime>) -> Self {
        let (clean_ups, closed) = Default::default();
        Self { handle, origin: Origin::here(), clean_ups, closed, owned }
    }

    /// Calls `work` after each `pause`, until the client is dropped.
    pub(crate) fn repeat(&self, pause: Duration, work: impl Fn() + Send + 'static) {
        self.handle.spawn(self.closed.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(pause).await;
                work();
            }
        }));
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
        self.closed.cancel();
        let (owned, clean_ups) = (self.owned.take(), self.clean_ups.clone());
        let (closed, wait_for_close) = mpsc::channel::<()>();
        // On a thread of its own, since a runtime may not be stopped from inside any runtime.
        let closer = thread::Builder::new().name("dovetail-close".into()).spawn(move || {
            clean_ups.close();
            futures::executor::block_on(clean_ups.wait());
            if let Some(runtime) = owned {
                runtime.shutdown_timeout(CLOSE_WAIT);
            }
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
