//! Index pages that were read lately. Neighbouring reduce tasks need the same ones.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::source::Source;
use crate::format::index::Page;
use crate::memory::{Account, Charge, Grant, Memory, Role};

/// The map's slot, the key's text and the allocator's headers.
const ENTRY_OVERHEAD: usize = 200;
/// Long enough to span the gaps between the tasks of a stage.
const IDLE_TIME: Duration = Duration::from_secs(30);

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
    grant: Grant,
    used: Instant,
}

/// Clones are the same cache.
#[derive(Clone)]
pub(crate) struct PageCache {
    pub account: Arc<Account>,
    generations: Arc<Mutex<Generations>>,
}

fn key(source: &Source, page: &Page) -> Key {
    (source.stored.key.clone(), page.offset, page.checksum)
}

impl PageCache {
    pub(crate) fn new(memory: &Arc<Memory>) -> Self {
        let account = memory.account();
        let generations = Arc::new(Mutex::new(Generations {
            young: Generation::default(),
            old: Generation::default(),
            charge: Charge::new(&account, 0),
            grant: Grant::new(&account, Role::Cache, None),
            used: Instant::now(),
        }));
        Self { account, generations }
    }

    pub(crate) fn clear_if_idle(&self) {
        let mut generations = self.generations.lock();
        if generations.used.elapsed() > IDLE_TIME {
            (generations.young, generations.old) = Default::default();
            generations.recount();
        }
    }

    pub(super) fn get(&self, source: &Source, page: &Page) -> Option<Arc<[u8]>> {
        let key = key(source, page);
        let mut generations = self.generations.lock();
        generations.used = Instant::now();
        if let Some(bytes) = generations.young.pages.get(&key) {
            return Some(bytes.clone());
        }
        let bytes = generations.old.pages.remove(&key)?;
        generations.old.bytes -= bytes.len() + ENTRY_OVERHEAD;
        generations.keep(key, bytes.clone());
        Some(bytes)
    }

    /// The page must have been verified.
    pub(super) fn insert(&self, source: &Source, page: &Page, bytes: &[u8]) {
        self.generations.lock().keep(key(source, page), bytes.into());
    }
}

impl Generations {
    /// Unless the budget has no room for it.
    fn keep(&mut self, key: Key, bytes: Arc<[u8]>) {
        let (cost, most) = (bytes.len() + ENTRY_OVERHEAD, self.grant.share() / 2);
        if cost <= most && self.young.bytes + cost > most {
            self.old = std::mem::take(&mut self.young);
        }
        self.recount();
        if cost <= most && self.grant.cover(cost) && self.young.pages.insert(key, bytes).is_none() {
            self.young.bytes += cost;
        }
        self.used = Instant::now();
        self.recount();
    }

    fn recount(&mut self) {
        self.charge.set(self.young.bytes + self.old.bytes);
        self.grant.cover(0);
    }
}
