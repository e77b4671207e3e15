//! Running totals of a client's work.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

/// A total that only grows.
#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Requests are counted each time that they are sent, so a retry counts again.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    /// Reads of any kind.
    pub gets: Counter,
    /// Whole objects, and each step of a multipart upload.
    pub puts: Counter,
    pub lists: Counter,
    pub deletes: Counter,
    pub retries: Counter,
    /// Refused by a store that asked for fewer.
    pub throttled: Counter,
    /// Sent beside a read that had stalled.
    pub raced: Counter,
    /// Reads that were served by another reader's request.
    pub shared_gets: Counter,
    pub packs_written: Counter,
    /// Each time that a reader starts on a pack, and each time that one gives a pack up.
    pub packs_read: Counter,
    pub packs_abandoned: Counter,
    pub bytes_read: Counter,
    pub bytes_written: Counter,
    pub bytes_spilled: Counter,
    /// Uploads that could not be taken back.
    pub failed_aborts: Counter,
    /// How long writers and readers kept their callers waiting for I/O.
    pub wait_nanos: Counter,
}

impl Counters {
    /// Each total, under its public name.
    pub(crate) fn named(&self) -> [(&'static str, u64); 16] {
        [
            ("requests.get", self.gets.get()),
            ("requests.put", self.puts.get()),
            ("requests.list", self.lists.get()),
            ("requests.delete", self.deletes.get()),
            ("requests.retried", self.retries.get()),
            ("requests.throttled", self.throttled.get()),
            ("requests.raced", self.raced.get()),
            ("requests.shared", self.shared_gets.get()),
            ("packs.written", self.packs_written.get()),
            ("packs.read", self.packs_read.get()),
            ("packs.abandoned", self.packs_abandoned.get()),
            ("bytes.read", self.bytes_read.get()),
            ("bytes.written", self.bytes_written.get()),
            ("bytes.spilled", self.bytes_spilled.get()),
            ("aborts.failed", self.failed_aborts.get()),
            ("waits.nanos", self.wait_nanos.get()),
        ]
    }
}

/// Times how long a handle keeps its caller waiting: from the end of a pending poll to the start
/// of the next, so that the work inside polls is left out.
#[derive(Default)]
pub(crate) struct WaitClock {
    since: Option<Instant>,
    pub total_nanos: u64,
}

impl WaitClock {
    pub(crate) fn resume(&mut self, counters: &Counters) {
        if let Some(since) = self.since.take() {
            let nanos = since.elapsed().as_nanos() as u64;
            self.total_nanos += nanos;
            counters.wait_nanos.add(nanos);
        }
    }

    pub(crate) fn pause_if(&mut self, pending: bool) {
        self.since = pending.then(Instant::now);
    }
}
