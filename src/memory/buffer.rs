//! Buffers that are counted, and reused.
//!
//! Large ones are mapped straight from the kernel. `malloc` would keep them in per-thread arenas
//! beyond the budget, and fresh pages cost more to fault in than their bytes cost to compress.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytes::Bytes;
use memmap2::MmapMut;

use super::{Account, Charge, Memory};
use crate::base::error::{Error, Result};
use crate::base::limits::{KIB, MIB};

const MIN_MAPPED_BYTES: usize = 64 * KIB;
const HUGE_PAGE_BYTES: usize = 2 * MIB;

/// Idle mappings by size. With the memory in use, they stay within the budget.
#[derive(Default)]
pub(super) struct Pool {
    by_size: BTreeMap<usize, Shelf>,
    bytes: usize,
}

#[derive(Default)]
struct Shelf {
    /// The latest is last, and is reused first.
    mappings: Vec<MmapMut>,
    /// How many at the front have not been needed since the last sweep.
    unneeded: usize,
}

impl Shelf {
    fn pop(&mut self) -> Option<MmapMut> {
        let mapping = self.mappings.pop();
        self.unneeded = self.unneeded.min(self.mappings.len());
        mapping
    }
}

impl Pool {
    fn take(&mut self, size: usize) -> Option<MmapMut> {
        let mapping = self.by_size.get_mut(&size)?.pop()?;
        self.bytes -= size;
        Some(mapping)
    }

    fn take_unneeded(&mut self) -> Vec<MmapMut> {
        let mut surplus = Vec::new();
        for (size, shelf) in &mut self.by_size {
            self.bytes -= size * shelf.unneeded;
            surplus.extend(shelf.mappings.drain(..shelf.unneeded));
            shelf.unneeded = shelf.mappings.len();
        }
        surplus
    }

    /// Returns what no longer fits, to be unmapped outside the lock.
    fn shrink_to(&mut self, bytes: usize) -> Vec<MmapMut> {
        let mut surplus = Vec::new();
        for shelf in self.by_size.values_mut() {
            while self.bytes > bytes
                && let Some(mapping) = shelf.pop()
            {
                self.bytes -= mapping.len();
                surplus.push(mapping);
            }
        }
        surplus
    }
}

impl Memory {
    /// What is kept for reuse.
    pub(crate) fn idle_bytes(&self) -> usize {
        self.idle.lock().bytes
    }

    /// Gives the kernel the buffers that have not been needed since the last call.
    pub(crate) fn release_idle(&self) {
        let surplus = self.idle.lock().take_unneeded();
        drop(surplus);
    }

    fn map(&self, size: usize) -> Result<MmapMut> {
        if let Some(mapping) = self.idle.lock().take(size) {
            return Ok(mapping);
        }
        self.trim_idle();
        let mapping = MmapMut::map_anon(size).map_err(|error| {
            Error::unavailable(format!("cannot allocate {size} bytes: {error}"))
        })?;
        #[cfg(target_os = "linux")]
        if size >= HUGE_PAGE_BYTES {
            // Only a hint: a kernel without huge pages refuses it.
            let _ = mapping.advise(memmap2::Advice::HugePage);
        }
        Ok(mapping)
    }

    fn recycle(&self, mapping: MmapMut) {
        let mut idle = self.idle.lock();
        if self.used.now() + idle.bytes + mapping.len() <= self.budget {
            idle.bytes += mapping.len();
            idle.by_size.entry(mapping.len()).or_default().mappings.push(mapping);
        }
    }

    fn trim_idle(&self) {
        let surplus = self.idle.lock().shrink_to(self.budget.saturating_sub(self.used.now()));
        drop(surplus);
    }
}

/// At least the bytes asked for, aligned to 8. They may hold an earlier user's data.
pub(crate) struct Buffer {
    storage: Storage,
    charge: Charge,
}

enum Storage {
    Heap(Vec<u64>),
    Mapped(MmapMut),
}

impl Buffer {
    pub(crate) fn new(account: &Arc<Account>, bytes: usize) -> Result<Self> {
        let size = Self::size_for(bytes);
        let charge = Charge::new(account, size);
        let storage = if size < MIN_MAPPED_BYTES {
            Storage::Heap(vec![0; size / 8])
        } else {
            Storage::Mapped(account.memory.map(size)?)
        };
        Ok(Self { storage, charge })
    }

    /// What a buffer of `bytes` really takes. Few sizes make reuse likely.
    pub(crate) fn size_for(bytes: usize) -> usize {
        if bytes < MIN_MAPPED_BYTES { bytes.next_multiple_of(8) } else { bytes.next_power_of_two() }
    }

    /// Shares the first `length` bytes. They stay counted until the last clone is dropped.
    pub(crate) fn freeze(self, length: usize) -> Bytes {
        Bytes::from_owner(self).slice(..length)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.storage {
            Storage::Heap(words) => bytemuck::cast_slice(words),
            Storage::Mapped(mapping) => mapping,
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.storage {
            Storage::Heap(words) => bytemuck::cast_slice_mut(words),
            Storage::Mapped(mapping) => mapping,
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.charge.set(0);
        let storage = std::mem::replace(&mut self.storage, Storage::Heap(Vec::new()));
        if let Storage::Mapped(mapping) = storage {
            self.charge.account.memory.recycle(mapping);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_and_used_memory_together_stay_within_the_budget() {
        let memory = Memory::new(4 * MIB, 0);
        let account = memory.account();
        let buffers: Vec<_> = (0..8).map(|_| Buffer::new(&account, MIB).unwrap()).collect();
        assert_eq!(memory.used.now(), 8 * MIB);
        drop(buffers);
        assert_eq!((memory.used.now(), memory.idle.lock().bytes), (0, 4 * MIB));
        let _other_size = Buffer::new(&account, 2 * MIB).unwrap();
        assert_eq!(memory.idle.lock().bytes, 2 * MIB);
    }

    #[test]
    fn only_buffers_that_were_needed_between_two_sweeps_are_kept() {
        let memory = Memory::new(4 * MIB, 0);
        let buffer = || Buffer::new(&memory.account(), MIB).unwrap();
        drop([buffer(), buffer(), buffer()]);
        memory.release_idle();
        drop(buffer());
        memory.release_idle();
        assert_eq!(memory.idle_bytes(), MIB);
        memory.release_idle();
        assert_eq!(memory.idle_bytes(), 0);
    }
}
