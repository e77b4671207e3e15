//! Where an object's bytes go: to the store, to a copy on local disk, or first to the disk alone.

use std::sync::Arc;

use bytes::Bytes;
use futures::executor::block_on;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use crate::base::crc;
use crate::base::error::{Error, Result};
use crate::base::limits::MIB;
use crate::base::logging::warning;
use crate::format::object::ObjectId;
use crate::memory::{Account, Buffer, CHUNK_BYTES, Turn};
use crate::store::{Cache, Draft, Upload};

/// An object up to this size goes up in one request, if memory allows.
const AT_ONCE_BYTES: u64 = 16 * MIB as u64;
/// The most memory that one upload from the disk takes: several parts side by side.
const MOST_UNDER_WAY: u64 = 48 * MIB as u64;

pub(super) struct Destination {
    pub upload: Upload,
    /// Present if the upload may go on after the commit.
    cache: Option<Arc<Cache>>,
    /// The whole object so far, for as long as the cache could keep it.
    copy: Option<Draft>,
    unsent: Option<Unsent>,
    has_sent: bool,
    account: Arc<Account>,
    cancel: CancellationToken,
}

/// The end of the object, which is only on the disk.
struct Unsent {
    draft: Draft,
    /// Where in the draft it starts.
    start: u64,
    checksum: u32,
    /// Whether the draft starts where the object does.
    is_whole: bool,
    place: Option<OwnedSemaphorePermit>,
    /// Whether the commit has uploaded it already, so that only the copy is left to keep.
    is_durable: bool,
}

impl Destination {
    pub(super) fn new(
        upload: Upload,
        cache: Option<&Arc<Cache>>,
        account: &Arc<Account>,
        cancel: &CancellationToken,
    ) -> Self {
        Self {
            upload,
            cache: cache.cloned(),
            copy: cache.map(Draft::new),
            unsent: None,
            has_sent: false,
            account: account.clone(),
            cancel: cancel.clone(),
        }
    }

    /// Sends the rest, of about `bytes`, to the disk alone. Says whether it may, and has room.
    pub(super) fn hold_back(&mut self, bytes: u64) -> bool {
        let Some(cache) = &self.cache else { return false };
        let is_whole = self.copy.is_some();
        let mut draft = self.copy.take().unwrap_or_else(|| Draft::new(cache));
        if draft.reserve(bytes) {
            let start = draft.len();
            self.unsent = Some(Unsent {
                draft,
                start,
                checksum: 0,
                is_whole,
                place: None,
                is_durable: false,
            });
        }
        self.unsent.is_some()
    }

    pub(super) fn write(&mut self, chunk: Bytes) -> Result<()> {
        if self.write_to_disk_alone(&chunk)? {
            return Ok(());
        }
        self.copy
            .take_if(|copy| !copy.fits_cache(chunk.len() as u64) || copy.append(&chunk).is_err());
        self.has_sent = true;
        self.upload.write(chunk)
    }

    /// If the disk fails, what it took is uploaded, and the rest follows as if there were none.
    fn write_to_disk_alone(&mut self, chunk: &[u8]) -> Result<bool> {
        let Some(unsent) = &mut self.unsent else { return Ok(false) };
        if self.cancel.is_cancelled() {
            return Err(super::aborted());
        }
        let Err(error) = unsent.draft.append(chunk) else {
            unsent.checksum = crc::append(unsent.checksum, chunk);
            return Ok(true);
        };
        warning!("a task waits for its upload, and no copy is kept: {error}");
        self.upload.set_window(0);
        if let Some(unsent) = self.unsent.take() {
            unsent.read(&self.account, |chunk| self.upload.write(chunk))?;
        }
        Ok(false)
    }

    /// The object is durable after this, unless [`is_behind`](Self::is_behind).
    pub(super) fn finish(&mut self, mut last: Vec<Bytes>) -> Result<()> {
        let mut on_disk = 0;
        while on_disk < last.len() && self.write_to_disk_alone(&last[on_disk])? {
            on_disk += 1;
        }
        last.drain(..on_disk);
        if self.unsent.is_none() {
            return self.upload.finish(last);
        }
        Ok(())
    }

    /// Waits while too much is still to be uploaded. Its caller must hold no turn, since those
    /// uploads need one.
    pub(super) fn join_backlog(&mut self) -> Result<()> {
        let Some((mut unsent, cache)) = self.unsent.take().zip(self.cache.clone()) else {
            return Ok(());
        };
        if self.upload.may_change_root() {
            // The location names the root, so it has to wait until one has taken the object.
            self.upload_rest(&unsent)?;
            unsent.is_durable = true;
        } else {
            let place = self.cancel.run_until_cancelled(cache.join_backlog(unsent.len()));
            unsent.place = Some(block_on(place).ok_or_else(super::aborted)??);
        }
        self.unsent = Some(unsent);
        Ok(())
    }

    pub(super) fn is_behind(&self) -> bool {
        self.unsent.is_some()
    }

    pub(super) fn will_keep_copy(&self) -> bool {
        self.unsent.as_ref().is_some_and(|unsent| unsent.is_whole && unsent.draft.fits_cache(0))
    }

    /// Makes the object durable and keeps its copy, or else removes it.
    pub(super) fn catch_up(mut self, id: &ObjectId) -> Result<()> {
        let will_keep_copy = self.will_keep_copy();
        let Some(unsent) = self.unsent.take() else { return Ok(()) };
        let mut outcome = if unsent.is_durable { Ok(()) } else { self.upload_rest(&unsent) };
        if self.cancel.is_cancelled() {
            outcome = Err(Error::cancelled("the upload was cancelled"));
        }
        if outcome.is_err() {
            drop(unsent);
            self.upload.abort();
        } else if will_keep_copy {
            unsent.draft.keep(&id.shuffle, id.key().into());
        }
        outcome
    }

    /// Frees the disk, and then waits until what was stored is removed.
    pub(super) fn abort(self) {
        drop((self.copy, self.unsent));
        self.upload.abort();
    }

    fn upload_rest(&mut self, unsent: &Unsent) -> Result<()> {
        let with_buffer = |bytes: u64| bytes.min(unsent.len()) as usize + CHUNK_BYTES;
        let least = self.upload.bytes_held_with(0) as u64;
        // A file system takes each chunk as it comes.
        let most = if least == 0 { 0 } else { MOST_UNDER_WAY.max(least) };
        let wanted = with_buffer(least)..=with_buffer(most);
        let turn = Turn::take(&self.account, wanted, || self.cancel.is_cancelled())?;
        let window = turn.bytes() - CHUNK_BYTES;
        self.upload.set_window(window);
        let is_at_once = !self.has_sent && unsent.len() <= AT_ONCE_BYTES.min(window as u64);
        let mut last = Vec::new();
        unsent.read(&self.account, |chunk| {
            if !is_at_once {
                return self.upload.write(chunk);
            }
            last.push(chunk);
            Ok(())
        })?;
        self.upload.finish(last)
    }
}

impl Unsent {
    fn len(&self) -> u64 {
        self.draft.len() - self.start
    }

    fn read(
        &self,
        account: &Arc<Account>,
        mut take: impl FnMut(Bytes) -> Result<()>,
    ) -> Result<()> {
        let mut checksum = 0;
        for position in (self.start..self.draft.len()).step_by(CHUNK_BYTES) {
            let length = (self.draft.len() - position).min(CHUNK_BYTES as u64) as usize;
            let mut buffer = Buffer::new(account, length)?;
            self.draft.read(position, &mut buffer[..length])?;
            checksum = crc::append(checksum, &buffer[..length]);
            take(buffer.freeze(length))?;
        }
        if checksum != self.checksum {
            return Err(Error::unavailable("a disk of `spill.dir` gave back different bytes"));
        }
        Ok(())
    }
}
