//! How far some work has come, for another thread to show.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct Progress {
    items: AtomicU64,
    bytes: AtomicU64,
    expected_items: AtomicU64,
}

impl Progress {
    pub(crate) fn expect(&self, items: u64) {
        self.expected_items.fetch_add(items, Relaxed);
    }

    pub(crate) fn add(&self, items: u64, bytes: u64) {
        self.items.fetch_add(items, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }

    pub fn items(&self) -> u64 {
        self.items.load(Relaxed)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// 0 while it is not known.
    pub fn expected_items(&self) -> u64 {
        self.expected_items.load(Relaxed)
    }
}
