//! The writing of one new object.

use std::sync::Arc;

use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::folder::FileUpload;
use super::remote::RemoteUpload;
use super::root::Backend;
use super::{Root, errors, key};
use crate::error::Result;

/// An object on its way to a root. Its calls block, so they belong on the blocking pool.
///
/// Once the token fires they return `Cancelled` promptly. Dropping an upload that has not
/// finished removes it, without waiting for a remote store.
pub(crate) struct Upload {
    root: Arc<Root>,
    key: String,
    cancel: CancellationToken,
    target: Target,
}

enum Target {
    File(FileUpload),
    Remote(Box<RemoteUpload>),
}

impl Upload {
    pub(super) fn new(root: Arc<Root>, key: &str, cancel: CancellationToken) -> Self {
        let target = match &root.backend {
            Backend::Folder(folder) => {
                Target::File(FileUpload::new(folder.clone(), key, cancel.clone()))
            }
            Backend::Remote(remote) => {
                Target::Remote(Box::new(RemoteUpload::new(remote.clone(), key, &cancel)))
            }
        };
        Self { root, key: key.to_owned(), cancel, target }
    }

    /// How many bytes the upload may hold before `write` blocks. One part is always allowed.
    pub(crate) fn set_window(&mut self, bytes: usize) {
        if let Target::Remote(upload) = &mut self.target {
            upload.set_window(bytes);
        }
    }

    /// Appends a chunk, and drops it as soon as the store has it.
    pub(crate) fn write(&mut self, chunk: Bytes) -> Result<()> {
        self.check_open()?;
        match &mut self.target {
            Target::File(upload) => upload.write(chunk),
            Target::Remote(upload) => upload.write(chunk),
        }
        .map_err(|error| self.root.failed("write", &self.key, error))
    }

    /// Appends the last chunks and commits: the object is whole and durable once this succeeds.
    pub(crate) fn finish(&mut self, last: Vec<Bytes>) -> Result<()> {
        self.check_open()?;
        match &mut self.target {
            Target::File(upload) => upload.finish(&last),
            Target::Remote(upload) => upload.finish(last),
        }
        .map_err(|error| self.root.failed("write", &self.key, error))
    }

    /// Removes all that the upload made, even after `finish`. Returns in bounded time.
    pub(crate) fn abort(self) {
        match self.target {
            Target::File(upload) => upload.abort(),
            Target::Remote(upload) => upload.abort(),
        }
    }

    fn check_open(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            return Err(self.root.failed("write", &self.key, errors::cancelled()));
        }
        key::check(&self.key)
    }
}
