//! This client's copies. Each is a file with no name, so it is private and goes with the process.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::disk;
use crate::base::error::{Error, Result};
use crate::base::limits::MIB;
use crate::format::peer;
use crate::format::shuffle::ShuffleKey;
use crate::memory::LocalFile;
use crate::settings::Settings;

/// What may wait to be uploaded, which is also what this process's death would lose.
const BACKLOG_MIB: u32 = 512;
/// Each upload counts for this much at least, which bounds their number.
const LEAST_UPLOAD_MIB: u32 = 8;
/// Drafts that only wait for their upload may take this much, however small the cache is.
const LEAST_FOR_DRAFTS: u64 = 2 * BACKLOG_MIB as u64 * MIB as u64;

pub(crate) struct Cache {
    size: u64,
    most_files: usize,
    folders: Vec<PathBuf>,
    table: Mutex<Table>,
    backlog: Arc<Semaphore>,
}

#[derive(Default)]
struct Table {
    entries: HashMap<Arc<str>, Entry>,
    /// By the time of their last use.
    order: BTreeMap<u64, Arc<str>>,
    clock: u64,
    kept_bytes: u64,
    draft_bytes: u64,
    /// What the disks could spare when they were last looked at.
    room: u64,
}

struct Entry {
    file: Arc<LocalFile>,
    shuffle: ShuffleKey,
    length: u64,
    used: u64,
}

impl Table {
    fn remove(&mut self, key: &str) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        self.order.remove(&entry.used);
        self.kept_bytes -= entry.length;
        Some(entry)
    }
}

impl Cache {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            size: settings.cache_size as u64,
            most_files: disk::most_files(),
            folders: settings.spill_dirs.clone(),
            table: Mutex::default(),
            backlog: Arc::new(Semaphore::new(BACKLOG_MIB as usize)),
        }
    }

    /// The bytes of the copies.
    pub(crate) fn used(&self) -> u64 {
        self.table.lock().kept_bytes
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.table.lock().entries.contains_key(key)
    }

    /// The copy's file, if it has this range.
    pub(crate) fn open(&self, key: &str, offset: u64, length: usize) -> Option<Arc<LocalFile>> {
        let Table { entries, order, clock, .. } = &mut *self.table.lock();
        let entry = entries.get_mut(key).filter(|it| offset + length as u64 <= it.length)?;
        let key = order.remove(&entry.used)?;
        *clock += 1;
        entry.used = *clock;
        order.insert(*clock, key);
        Some(entry.file.clone())
    }

    /// Blocks, and says whether it could fill `target`.
    pub(crate) fn read(&self, key: &str, offset: u64, target: &mut [u8]) -> bool {
        self.open(key, offset, target.len()).is_some_and(|file| file.read(offset, target).is_ok())
    }

    /// Blocks, and gives the reply to a peer's request.
    pub(crate) fn serve(&self, request: &[u8]) -> Result<Vec<u8>> {
        let ranges = peer::read_request(request)?;
        let most: usize = ranges.iter().map(|range| range.length + 1).sum();
        let (mut reply, mut filled, mut found) = (vec![0; most], 0, Vec::new());
        for peer::Asked { key, offset, length } in ranges {
            let is_found = self.read(&key, offset, &mut reply[filled..][..length]);
            filled += if is_found { length } else { 0 };
            found.push(is_found.into());
        }
        reply.truncate(filled);
        reply.append(&mut found);
        Ok(reply)
    }

    pub(crate) fn discard(&self, key: &str) {
        let entry = self.table.lock().remove(key);
        drop(entry);
    }

    pub(crate) fn discard_shuffle(&self, shuffle: &ShuffleKey) {
        let mut table = self.table.lock();
        let of_shuffle = table.entries.iter().filter(|(_, entry)| entry.shuffle == *shuffle);
        let keys: Vec<_> = of_shuffle.map(|(key, _)| key.clone()).collect();
        let entries: Vec<_> = keys.iter().map(|key| table.remove(key)).collect();
        drop((table, entries));
    }

    /// Blocks while it looks at the disks, and drops the copies that they can no longer spare.
    pub(crate) fn yield_to_disks(&self) {
        let held = {
            let table = self.table.lock();
            table.kept_bytes + table.draft_bytes
        };
        let room = disk::room(&self.folders, held);
        self.change(|table| table.room = room);
    }

    /// Makes a change, and then drops the copies used longest ago until the rest fit.
    fn change<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let (mut table, mut dropped) = (self.table.lock(), Vec::new());
        let outcome = change(&mut table);
        while (table.kept_bytes + table.draft_bytes > self.size.min(table.room)
            || table.entries.len() > self.most_files)
            && let Some((_, oldest)) = table.order.pop_first()
        {
            dropped.push(table.remove(&oldest));
        }
        // Closing a large file takes a while, so the lock goes first.
        drop((table, dropped));
        outcome
    }

    /// Waits for a place among the uploads that go on behind their writers.
    pub(crate) async fn join_backlog(&self, bytes: u64) -> Result<OwnedSemaphorePermit> {
        let mib = (bytes / MIB as u64).clamp(LEAST_UPLOAD_MIB.into(), BACKLOG_MIB.into());
        let place = self.backlog.clone().acquire_many_owned(mib as u32).await;
        place.map_err(|_| Error::internal("the backlog of uploads is closed"))
    }
}

/// The bytes of an object that is not durable yet.
pub(crate) struct Draft {
    cache: Arc<Cache>,
    /// Made for the first bytes.
    file: Option<LocalFile>,
    length: u64,
    reserved: u64,
}

impl Draft {
    pub(crate) fn new(cache: &Arc<Cache>) -> Self {
        Self { cache: cache.clone(), file: None, length: 0, reserved: 0 }
    }

    pub(crate) fn len(&self) -> u64 {
        self.length
    }

    /// Whether the cache would keep it, with `more` bytes.
    pub(crate) fn fits_cache(&self, more: u64) -> bool {
        self.length + more <= self.cache.size
    }

    /// Blocks, and says whether there is room for `more` bytes. Copies give way to it.
    pub(crate) fn reserve(&mut self, more: u64) -> bool {
        let wanted = (self.length + more).saturating_sub(self.reserved);
        if wanted == 0 {
            return true;
        } else if self.reserved == 0 {
            self.cache.yield_to_disks();
        }
        let most = self.cache.size.max(LEAST_FOR_DRAFTS);
        self.cache.change(|table| {
            let has_room = table.draft_bytes + wanted <= most.min(table.room);
            if has_room {
                table.draft_bytes += wanted;
                self.reserved += wanted;
            }
            has_room
        })
    }

    /// Adds all of `bytes` or none.
    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if !self.reserve(bytes.len() as u64) {
            return Err(Error::unavailable("the disks of `spill.dir` have no room for a copy"));
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(LocalFile::create(&self.cache.folders)?),
        };
        self.length = file.append(bytes)?;
        Ok(())
    }

    pub(crate) fn read(&self, position: u64, target: &mut [u8]) -> Result<()> {
        self.file
            .as_ref()
            .ok_or_else(|| Error::internal("a draft is empty"))?
            .read(position, target)
    }

    /// Makes it the copy of an object.
    pub(crate) fn keep(mut self, shuffle: &ShuffleKey, key: Arc<str>) {
        let Some(file) = self.file.take() else { return };
        self.cache.change(|table| {
            table.remove(&key);
            table.draft_bytes -= std::mem::take(&mut self.reserved);
            table.kept_bytes += self.length;
            table.clock += 1;
            let (shuffle, length, used) = (shuffle.clone(), self.length, table.clock);
            table.order.insert(used, key.clone());
            table.entries.insert(key, Entry { file: file.into(), shuffle, length, used });
        });
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.cache.table.lock().draft_bytes -= self.reserved;
    }
}
