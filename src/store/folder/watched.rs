//! An upload to a folder, whose caller does not hang with the mount.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::upload::FileUpload;
use super::{Folder, errors};
use crate::base::counters::metered_call;
use crate::base::error::{Error, Result};
use crate::base::limits::MIB;

/// About the most that one call takes along, and so keeps if it hangs.
const BYTES_IN_A_CALL: usize = 4 * MIB;
/// A sync shows no progress, and some mounts send the whole file only then. So a commit may be
/// silent for the mount's limit once more for each of these.
const BYTES_SYNCED_IN_A_LIMIT: u64 = 256 << 20;
/// How long a cancelled call or an abort is waited for. It then goes on in the background.
const ABORT_WAIT: Duration = Duration::from_secs(10);

pub(in crate::store) struct WatchedUpload {
    folder: Arc<Folder>,
    key: String,
    cancel: CancellationToken,
    /// `None` once a call that was given up has kept it. That call removes the file when it wakes.
    file: Option<FileUpload>,
}

impl WatchedUpload {
    pub(in crate::store) fn new(folder: Arc<Folder>, key: &str, cancel: CancellationToken) -> Self {
        let file = Some(FileUpload::new(folder.clone(), key, cancel.clone()));
        Self { folder, key: key.to_owned(), cancel, file }
    }

    pub(in crate::store) fn write(&mut self, chunk: Bytes) -> Result<()> {
        self.call(1, move |file| file.write(&[chunk]))
    }

    pub(in crate::store) fn finish(&mut self, last: Vec<Bytes>) -> Result<()> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for chunk in last {
            if bytes >= BYTES_IN_A_CALL {
                let full = std::mem::take(&mut batch);
                self.call(1, move |file| file.write(&full))?;
                bytes = 0;
            }
            bytes += chunk.len();
            batch.push(chunk);
        }
        let length = self.file.as_ref().map_or(0, FileUpload::length);
        self.call(1 + length / BYTES_SYNCED_IN_A_LIMIT, move |file| file.finish(&batch))
    }

    pub(in crate::store) fn abort(mut self) {
        let mount = &self.folder.mount;
        let removed = match self.file.take() {
            Some(file) if !file.exists() => Ok(()),
            Some(file) => {
                // A task, since a call that is given up before it starts would never run.
                let removal = mount.runtime.spawn(mount.start(move || file.abort()));
                let waited = async { tokio::time::timeout(ABORT_WAIT, removal).await };
                mount.runtime.block_on(waited).map_or_else(|_| Err(stuck()), |joined| joined?)
            }
            None => Err(stuck()),
        };
        removed.unwrap_or_else(|error| self.folder.note_failed_abort(&self.key, &error));
    }

    fn call(
        &mut self,
        limits: u64,
        work: impl FnOnce(&mut FileUpload) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let Self { folder, cancel, file, .. } = self;
        folder.mount.runtime.block_on(async {
            // A file that is open needs a thread in any case, if only to be closed.
            if file.as_ref().is_some_and(|file| !file.exists()) {
                let room = cancel.run_until_cancelled(folder.mount.wait_for_room()).await;
                room.ok_or_else(errors::cancelled)??;
            }
            let mut lent = file.take().ok_or_else(stuck)?;
            let call = folder.mount.start(move || (work(&mut lent), lent)).allowing(limits);
            let patience = async {
                cancel.cancelled().await;
                tokio::time::sleep(ABORT_WAIT).await;
            };
            let (outcome, returned) = tokio::select! {
                biased;
                ended = call => ended?,
                () = patience => return Err(errors::cancelled()),
            };
            *file = Some(returned);
            outcome
        })
    }
}

fn stuck() -> Error {
    Error::unavailable("the file system has not answered a call for this file")
}

impl Drop for WatchedUpload {
    fn drop(&mut self) {
        if let Some(file) = self.file.take().filter(FileUpload::is_unfinished) {
            self.folder.mount.runtime.spawn_blocking(metered_call(|| drop(file)));
        }
    }
}
