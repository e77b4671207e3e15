//! The writing of one new object.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::folder::WatchedUpload;
use super::remote::RemoteUpload;
use super::root::Backend;
use super::{Root, errors, key};
use crate::base::counters::metered;
use crate::base::error::{Error, ErrorKind, Result};

/// How often a commit that waits looks at whether its root has gone down.
const WATCH_PAUSE: Duration = Duration::from_millis(200);

/// An object on its way to a root. Its calls block, so they belong on the blocking pool.
///
/// Once the token fires they return `Cancelled` promptly. Dropping an upload that has not
/// finished removes it, without waiting for the store.
pub(crate) struct Upload {
    root: Arc<Root>,
    /// Where the object can go instead. Emptied by the first write, whose bytes are not kept.
    spares: Vec<Arc<Root>>,
    key: String,
    cancel: CancellationToken,
    /// Stops only the present target.
    stop: CancellationToken,
    window: Option<usize>,
    target: Target,
}

impl Upload {
    pub(super) fn new(
        root: Arc<Root>,
        spares: Vec<Arc<Root>>,
        key: &str,
        cancel: CancellationToken,
    ) -> Self {
        let stop = cancel.child_token();
        let target = Target::new(&root, key, &stop);
        Self { root, spares, key: key.into(), cancel, stop, window: None, target }
    }

    /// Where the object goes. This can change until a `write` or `finish` has succeeded.
    pub(crate) fn root(&self) -> &Arc<Root> {
        &self.root
    }

    pub(crate) fn may_change_root(&self) -> bool {
        !self.spares.is_empty()
    }

    /// How many bytes the upload may hold before `write` blocks. One part is always allowed.
    pub(crate) fn set_window(&mut self, bytes: usize) {
        self.window = Some(bytes);
        self.target.set_window(bytes);
    }

    /// The most that it would hold from now on, with a window of this size.
    pub(crate) fn bytes_held_with(&self, window: usize) -> usize {
        match &self.target {
            Target::File(_) => 0,
            Target::Remote(upload) => window.max(upload.least_part_size()),
        }
    }

    /// Appends a chunk, and drops it as soon as the store has it.
    pub(crate) fn write(&mut self, chunk: Bytes) -> Result<()> {
        self.send(chunk, |upload, chunk| {
            upload.probe_if_in_doubt()?;
            upload.target.write(chunk)
        })
    }

    /// Appends the last chunks and commits: the object is whole and durable once this succeeds.
    pub(crate) fn finish(&mut self, last: Vec<Bytes>) -> Result<()> {
        self.send(last, |upload, last| {
            let _watch = upload.stop_when_down();
            upload.target.finish(last)
        })?;
        self.root.health.write_finished();
        Ok(())
    }

    /// Removes all that the upload made, even after `finish`. Returns in bounded time.
    pub(crate) fn abort(self) {
        self.target.abort();
    }

    /// Makes the call, at each usable spare in turn if the root is at fault.
    fn send<C: Clone>(
        &mut self,
        content: C,
        call: impl Fn(&mut Self, C) -> Result<()>,
    ) -> Result<()> {
        self.check_open()?;
        if self.root.health.is_down() {
            self.move_on();
        }
        while !self.spares.is_empty() {
            let Err(error) = call(self, content.clone()) else {
                self.spares.clear();
                return Ok(());
            };
            self.check_open()?;
            let was_stopped = error.kind() == ErrorKind::Cancelled && self.stop.is_cancelled();
            if self.blames_root(&error) && self.move_on() {
                continue;
            }
            if !was_stopped {
                return Err(self.root.failed("write", &self.key, error));
            }
            if !self.move_on() {
                // The spare that was usable a moment ago is still better than a stopped target.
                self.move_to(0);
            }
        }
        call(self, content).map_err(|error| {
            self.blames_root(&error);
            self.root.failed("write", &self.key, error)
        })
    }

    /// Marks the root as down if the failure is one that any write to it would meet.
    fn blames_root(&self, error: &Error) -> bool {
        let is_at_fault = matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::AccessDenied);
        if is_at_fault {
            self.root.health.write_failed(error);
        }
        is_at_fault
    }

    /// Moves to the first usable spare, if there is one.
    fn move_on(&mut self) -> bool {
        self.spares.iter().position(Root::is_usable).map(|spare| self.move_to(spare)).is_some()
    }

    fn move_to(&mut self, spare: usize) {
        (self.root, self.stop) = (self.spares.remove(spare), self.cancel.child_token());
        let target = Target::new(&self.root, &self.key, &self.stop);
        std::mem::replace(&mut self.target, target).abandon();
        if let Some(window) = self.window {
            self.target.set_window(window);
        }
    }

    /// A store that is down shows it only when parts have gone, and then it is too late to move.
    fn probe_if_in_doubt(&self) -> Result<()> {
        let root = self.root.clone();
        if self.spares.is_empty() || root.is_file_system() || root.health.took_a_write_lately() {
            return Ok(());
        }
        // A task, so that a cancel leaves no probe behind.
        let probe = self.root.runtime.spawn(metered(async move { root.check().await }));
        let probed = self.root.runtime.block_on(self.cancel.run_until_cancelled(probe));
        match probed.ok_or_else(errors::cancelled)?? {
            Err(error) if self.spares.iter().any(Root::is_usable) => Err(error),
            // With nowhere better to go, the upload has all of its retries.
            _ => Ok(()),
        }
    }

    /// Cuts the retries short once the root is down and a spare is not.
    fn stop_when_down(&self) -> Option<AbortOnDropHandle<()>> {
        if self.spares.is_empty() {
            return None;
        }
        let (root, spares, stop) = (self.root.clone(), self.spares.clone(), self.stop.clone());
        Some(AbortOnDropHandle::new(self.root.runtime.spawn(async move {
            while !(root.health.is_down() && spares.iter().any(Root::is_usable)) {
                tokio::time::sleep(WATCH_PAUSE).await;
            }
            stop.cancel();
        })))
    }

    fn check_open(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            return Err(self.root.failed("write", &self.key, errors::cancelled()));
        }
        key::check(&self.key)
    }
}

enum Target {
    File(Box<WatchedUpload>),
    Remote(Box<RemoteUpload>),
}

impl Target {
    fn new(root: &Root, key: &str, stop: &CancellationToken) -> Self {
        match &root.backend {
            Backend::Folder(folder) => {
                Self::File(Box::new(WatchedUpload::new(folder.clone(), key, stop.clone())))
            }
            Backend::Remote(remote) => {
                Self::Remote(Box::new(RemoteUpload::new(remote.clone(), key, stop)))
            }
        }
    }

    fn set_window(&mut self, bytes: usize) {
        if let Self::Remote(upload) = self {
            upload.set_window(bytes);
        }
    }

    fn write(&mut self, chunk: Bytes) -> Result<()> {
        match self {
            Self::File(upload) => upload.write(chunk),
            Self::Remote(upload) => upload.write(chunk),
        }
    }

    fn finish(&mut self, last: Vec<Bytes>) -> Result<()> {
        match self {
            Self::File(upload) => upload.finish(last),
            Self::Remote(upload) => upload.finish(last),
        }
    }

    fn abort(self) {
        match self {
            Self::File(upload) => upload.abort(),
            Self::Remote(upload) => upload.abort(),
        }
    }

    /// Gives up on an object that goes to another root instead.
    fn abandon(self) {
        match self {
            Self::File(upload) => upload.abort(),
            Self::Remote(upload) => upload.abandon(),
        }
    }
}
