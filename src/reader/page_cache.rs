//! Index pages that were read lately. Neighbouring reduce tasks need the same ones.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::source::Source;
use crate::format::index::Page;
use crate::memory::{Account, Charge, Lease, Memory, Role};

/// The map's slot, the key's text and the allocator's headers.
const ENTRY_OVERHEAD: usize = 200;

/// The object's key, and the page's offset and checksum.
type Key = (Arc<str>, u64, u32);

#[derive(Default)]
struct Generation {
    pages: HashMap<Key, Arc<[u8]>>,
    bytes: usize,
}

/// When the young generation is full it becomes the old one, so a page stays while it is in use.
struct Generations {
    young: Generation,
    old: Generation,
    charge: Charge,
    lease: Lease,
}

pub(crate) struct PageCache {
    pub account: Arc<Account>,
    generation_bytes: usize,
    generations: Mutex<Generations>,
}

fn key(source: &Source, page: &Page) -> Key {
    (source.stored.key.clone(), page.offset, page.checksum)
}

impl PageCache {
    pub(crate) fn new(memory: &Arc<Memory>) -> Self {
        let account = memory.account();
        let generations = Mutex::new(Generations {
            young: Generation::default(),
            old: Generation::default(),
            charge: Charge::new(&account, 0),
            lease: Lease::new(&account, Role::Cache, None),
        });
        Self { generation_bytes: Role::Cache.limit(memory.budget) / 2, account, generations }
    }

    pub(super) fn get(&self, source: &Source, page: &Page) -> Option<Arc<[u8]>> {
        let key = key(source, page);
        let mut generations = self.generations.lock();
        if let Some(bytes) = generations.young.pages.get(&key) {
            return Some(bytes.clone());
        }
        let bytes = generations.old.pages.remove(&key)?;
        generations.old.bytes -= bytes.len() + ENTRY_OVERHEAD;
        self.keep(&mut generations, key, bytes.clone());
        Some(bytes)
    }

    /// The page must have been verified.
    pub(super) fn insert(&self, source: &Source, page: &Page, bytes: &[u8]) {
        if bytes.len() + ENTRY_OVERHEAD <= self.generation_bytes {
            self.keep(&mut self.generations.lock(), key(source, page), bytes.into());
        }
    }

    fn keep(&self, generations: &mut Generations, key: Key, bytes: Arc<[u8]>) {
        let Generations { young, old, charge, lease } = generations;
        let cost = bytes.len() + ENTRY_OVERHEAD;
        if young.bytes + cost > self.generation_bytes {
            *old = std::mem::take(young);
        }
        if young.pages.insert(key, bytes).is_none() {
            young.bytes += cost;
        }
        charge.set(young.bytes + old.bytes);
        lease.cover(0);
    }
}
