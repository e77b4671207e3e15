//! Copies of objects, on the disks of the clients that wrote them. Losing one costs only time.

mod cache;
mod disk;
mod peers;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) use cache::{Cache, Draft};
pub use peers::PeerRequest;
pub(crate) use peers::Peers;
pub(super) use peers::Want;

/// Who is thought to have a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    Own,
    /// By the host's number for it.
    Peer(u32),
}

/// What one reader knows of one object's copy.
#[derive(Debug)]
pub(crate) struct Lead {
    pub holder: Holder,
    is_given_up: AtomicBool,
    is_gone: AtomicBool,
}

impl Lead {
    pub(crate) fn new(holder: Holder) -> Self {
        Self { holder, is_given_up: false.into(), is_gone: false.into() }
    }

    pub(crate) fn is_worth_trying(&self) -> bool {
        !self.is_given_up.load(Relaxed)
    }

    /// Whether the copy itself is missing or damaged, so that later readers need not try it.
    pub(crate) fn is_gone(&self) -> bool {
        self.is_gone.load(Relaxed)
    }

    pub(crate) fn note_gone(&self) {
        self.is_gone.store(true, Relaxed);
        self.give_up();
    }

    fn give_up(&self) {
        self.is_given_up.store(true, Relaxed);
    }
}
