//! One client's memory budget.
//!
//! Handles never wait for each other. Each holds a [`Grant`] on part of the budget, and when the
//! grant cannot grow it frees its own memory by I/O, or goes on within a small floor that is kept
//! for it. Uploads and merges do wait for each other: each takes a [`Turn`].

mod buffer;
mod chunks;
mod grant;
mod ledger;
mod local_file;
mod turn;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};

pub(crate) use buffer::Buffer;
pub(crate) use chunks::{CHUNK_BYTES, ChunkWriter, SMALL_CHUNK_BYTES};
pub(crate) use grant::Grant;
pub use ledger::Role;
pub(crate) use local_file::LocalFile;
pub(crate) use turn::Turn;

/// A byte count, with the highest value that it has had.
#[derive(Default)]
pub struct Gauge {
    now: AtomicUsize,
    peak: AtomicUsize,
}

impl Gauge {
    fn add(&self, bytes: usize) {
        self.peak.fetch_max(self.now.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }

    fn remove(&self, bytes: usize) {
        self.now.fetch_sub(bytes, Relaxed);
    }

    pub(crate) fn now(&self) -> usize {
        self.now.load(Relaxed)
    }

    pub(crate) fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }
}

pub struct Memory {
    pub budget: usize,
    pub used: Gauge,
    ledger: Mutex<ledger::Ledger>,
    turn_ended: Condvar,
    idle: Mutex<buffer::Pool>,
}

impl Memory {
    /// Floors are kept for so many `tasks`.
    pub fn new(budget: usize, tasks: usize) -> Arc<Self> {
        let (used, turn_ended, idle) = Default::default();
        let ledger = Mutex::new(ledger::Ledger::new(budget, tasks));
        Arc::new(Self { budget, used, ledger, turn_ended, idle })
    }

    pub fn account(self: &Arc<Self>) -> Arc<Account> {
        Arc::new(Account { memory: self.clone(), used: Gauge::default() })
    }
}

/// What one handle holds, including what its background work still has.
pub struct Account {
    memory: Arc<Memory>,
    pub used: Gauge,
}

/// Counts bytes against an account until it is dropped.
pub(crate) struct Charge {
    account: Arc<Account>,
    bytes: usize,
}

impl Charge {
    pub(crate) fn new(account: &Arc<Account>, bytes: usize) -> Self {
        let mut charge = Self { account: account.clone(), bytes: 0 };
        charge.set(bytes);
        charge
    }

    pub(crate) fn set(&mut self, bytes: usize) {
        for gauge in [&self.account.used, &self.account.memory.used] {
            if bytes > self.bytes {
                gauge.add(bytes - self.bytes);
            } else if bytes < self.bytes {
                gauge.remove(self.bytes - bytes);
            }
        }
        self.bytes = bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}
