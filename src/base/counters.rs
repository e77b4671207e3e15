//! Running totals of a client's work. `docs/monitoring.md` explains each.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

/// A total that only grows.
#[derive(Debug)]
pub(crate) struct Counter {
    total: AtomicU64,
    /// Its twin in a meter.
    twin: fn(&Counters) -> &Counter,
}

impl Counter {
    /// Adds to this total, and to that of the meter which the thread is working for.
    pub(crate) fn add(&self, amount: u64) {
        self.total.fetch_add(amount, Ordering::Relaxed);
        let _ = CURRENT.try_with(|current| {
            if let Some(meter) = &current.borrow().0 {
                (self.twin)(meter).total.fetch_add(amount, Ordering::Relaxed);
            }
        });
    }

    pub(crate) fn get(&self) -> u64 {
        self.total.load(Ordering::Relaxed)
    }
}

macro_rules! counters {
    ($($(#[$doc:meta])* $field:ident: $name:literal,)*) => {
        /// Requests are counted each time that they are sent, so a retry counts again.
        #[derive(Debug)]
        pub(crate) struct Counters {
            $($(#[$doc])* pub $field: Counter,)*
        }

        impl Default for Counters {
            fn default() -> Self {
                Self { $($field: Counter { total: AtomicU64::new(0), twin: |all| &all.$field },)* }
            }
        }

        impl Counters {
            /// Each total, under its public name.
            pub(crate) fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
                [$(($name, self.$field.get()),)*].into_iter()
            }
        }
    };
}

counters! {
    /// Reads of any kind.
    gets: "requests.get",
    /// Whole objects, and each step of a multipart upload.
    puts: "requests.put",
    lists: "requests.list",
    deletes: "requests.delete",
    retries: "requests.retried",
    /// Refused by a store that asked for fewer.
    throttled: "requests.throttled",
    /// Sent beside a read that had stalled.
    raced: "requests.raced",
    /// Reads that were served by another reader's request.
    shared_gets: "requests.shared",
    /// The price of the requests to remote stores.
    nanodollars: "cost.nanodollars",
    packs_written: "packs.written",
    /// Each time that a reader starts on a pack, and each time that one gives a pack up.
    packs_read: "packs.read",
    packs_abandoned: "packs.abandoned",
    failed_merges: "merges.failed",
    bytes_read: "bytes.read",
    /// What readers got without a store: from plans, from this client's copies, and from peers'.
    bytes_inline: "bytes.inline",
    bytes_from_copies: "bytes.copies",
    bytes_from_peers: "bytes.peers",
    peer_requests: "peers.requests",
    /// Ranges that were read from a store, since a copy was gone or its holder did not answer.
    missed_copies: "copies.missed",
    bytes_written: "bytes.written",
    bytes_spilled: "bytes.spilled",
    /// What committed writers were given, and the blocks that they made of it.
    bytes_uncompressed: "bytes.uncompressed",
    bytes_compressed: "bytes.compressed",
    /// Uploads that could not be taken back.
    failed_aborts: "aborts.failed",
    /// Clean-ups that may have left objects in a root.
    failed_deletes: "deletes.failed",
    /// How long writers and readers kept their callers waiting for I/O.
    wait_nanos: "waits.nanos",
    /// Those that are cut short count as written too.
    traces_written: "traces.written",
    traces_cut: "traces.cut",
    traces_skipped: "traces.skipped",
    traces_failed: "traces.failed",
}

thread_local! {
    static CURRENT: RefCell<Meter> = const { RefCell::new(Meter(None)) };
}

/// A second set of totals, for one part of a client's work, such as a stage. The default has none.
///
/// Requests are sent far below the handle that wants them, so the meter goes with the thread: a
/// handle enters it for each call, and what starts background work passes it on, through
/// [`metered`] or [`metered_call`].
#[derive(Clone, Default)]
pub(crate) struct Meter(Option<Arc<Counters>>);

/// Puts back the meter that the thread had before. Never hold one across an `await`.
pub(crate) struct Entered(Meter);

impl Meter {
    pub(crate) fn new() -> Self {
        Self(Some(Arc::default()))
    }

    pub(crate) fn current() -> Self {
        CURRENT.try_with(|current| current.borrow().clone()).unwrap_or_default()
    }

    pub(crate) fn counters(&self) -> Option<&Counters> {
        self.0.as_deref()
    }

    pub(crate) fn enter(&self) -> Entered {
        Entered(CURRENT.try_with(|current| current.replace(self.clone())).unwrap_or_default())
    }

    pub(crate) async fn run<T>(self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|cx| {
            let _entered = self.enter();
            work.as_mut().poll(cx)
        })
        .await
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        let _ = CURRENT.try_with(|current| current.replace(std::mem::take(&mut self.0)));
    }
}

/// Makes `work` count for the present meter, wherever it runs.
pub(crate) fn metered<F: Future>(work: F) -> impl Future<Output = F::Output> {
    Meter::current().run(work)
}

/// As [`metered`], for blocking work.
pub(crate) fn metered_call<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let meter = Meter::current();
    move || {
        let _entered = meter.enter();
        work()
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
