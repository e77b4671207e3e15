//! A new file, written from start to end under its final name.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::sync::Arc;

use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::tree::split_key;
use super::{Folder, STEP, errors, explain, mount};
use crate::base::error::Result;

pub(super) struct FileUpload {
    folder: Arc<Folder>,
    key: String,
    cancel: CancellationToken,
    /// From the first write until the commit.
    open: Option<File>,
    length: u64,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    /// The file has not been made, or has been removed again.
    Absent,
    Unfinished,
    Finished,
}

impl FileUpload {
    pub(super) fn new(folder: Arc<Folder>, key: &str, cancel: CancellationToken) -> Self {
        folder.claimed.lock().push(key.to_owned());
        Self { folder, key: key.to_owned(), cancel, open: None, length: 0, stage: Stage::Absent }
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    pub(super) fn exists(&self) -> bool {
        self.stage != Stage::Absent
    }

    pub(super) fn is_unfinished(&self) -> bool {
        self.stage == Stage::Unfinished
    }

    pub(super) fn write(&mut self, chunks: &[Bytes]) -> Result<()> {
        let (offset, length) = (self.length, chunks.iter().map(|chunk| chunk.len() as u64).sum());
        start_write_back(self.append(chunks)?, offset, length);
        Ok(())
    }

    pub(super) fn finish(&mut self, last: &[Bytes]) -> Result<()> {
        let name = split_key(&self.key).1.to_owned();
        self.finish_as(last, &name)
    }

    /// Syncs the file, and gives it this name, in place of any file that has it.
    pub(super) fn finish_as(&mut self, last: &[Bytes], name: &str) -> Result<()> {
        self.append(last)?.sync_all().map_err(explain)?;
        mount::beat();
        // Some FUSE file systems store a file only when it is closed, so the check comes after.
        self.open = None;
        let trail = self.folder.trail_to(&self.key, self.length)?;
        let written_as = split_key(&self.key).1;
        if name != written_as {
            mount::step().and_then(|()| trail.rename(written_as, name)).map_err(explain)?;
        }
        // A commit that nobody hears of must not stay.
        trail.sync().and_then(|()| mount::step()).map_err(explain)?;
        self.stage = Stage::Finished;
        self.folder.counters.puts.add(1);
        Ok(())
    }

    pub(super) fn abort(mut self) {
        self.remove();
    }

    fn remove(&mut self) {
        // Closed first: NFS keeps a removed file that is still open, and so its folder too.
        self.open = None;
        if std::mem::replace(&mut self.stage, Stage::Absent) != Stage::Absent {
            // A file that cannot be removed now goes when its shuffle is deleted.
            if let Err(error) = self.folder.take_back(&self.key) {
                self.folder.note_failed_abort(&self.key, &error);
            }
        }
    }

    fn append(&mut self, chunks: &[Bytes]) -> Result<&File> {
        let open = match self.open.take() {
            Some(open) => open,
            None => self.folder.create(&self.key)?,
        };
        self.stage = Stage::Unfinished;
        let open = self.open.insert(open);
        let mut slices: Vec<_> =
            chunks.iter().flat_map(|chunk| chunk.chunks(STEP)).map(IoSlice::new).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            if self.cancel.is_cancelled() {
                return Err(errors::cancelled());
            }
            mount::step().map_err(explain)?;
            match open.write_vectored(next_step(rest)) {
                Ok(0) => return Err(explain(io::ErrorKind::WriteZero.into())),
                Ok(written) => {
                    IoSlice::advance_slices(&mut rest, written);
                    self.length += written as u64;
                    self.folder.counters.bytes_written.add(written as u64);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(explain(error)),
            }
        }
        Ok(open)
    }
}

impl Drop for FileUpload {
    fn drop(&mut self) {
        if self.is_unfinished() {
            self.remove();
        }
        let mut claimed = self.folder.claimed.lock();
        if let Some(at) = claimed.iter().position(|key| *key == self.key) {
            claimed.swap_remove(at);
        }
    }
}

/// Lets the disk work while the task does, so that the commit waits less. Linux answers this
/// advice by starting to write the range, and keeps cached the pages that it is writing.
fn start_write_back(file: &File, offset: u64, length: u64) {
    #[cfg(target_os = "linux")]
    if let Some(length) = std::num::NonZeroU64::new(length) {
        let _ = rustix::fs::fadvise(file, offset, Some(length), rustix::fs::Advice::DontNeed);
    }
}

fn next_step<'a>(slices: &'a [IoSlice<'a>]) -> &'a [IoSlice<'a>] {
    let mut total = 0;
    let fits = |slice: &&IoSlice<'_>| {
        total += slice.len();
        total <= STEP
    };
    &slices[..slices.iter().take(1024).take_while(fits).count()]
}
