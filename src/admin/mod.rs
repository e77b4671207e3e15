//! Looks after whole roots: what they hold, whose it is, and what may go. It returns values and
//! prints nothing.

pub(crate) mod check;
pub(crate) mod damage;
mod expected;
pub(crate) mod filter;
pub(crate) mod inspect;
pub(crate) mod interrupt;
pub(crate) mod key;
pub(crate) mod life;
pub(crate) mod listing;
mod marks;
mod object;
pub(crate) mod panics;
pub(crate) mod permission;
pub(crate) mod progress;
mod reaper;
mod reaping;
pub(crate) mod removal;
pub(crate) mod replay;
pub(crate) mod skew;
pub(crate) mod survey;
pub(crate) mod sweep;
pub(crate) mod trial;
pub(crate) mod verify;

pub use reaper::Reaper;

// What a caller needs to read settings and show text as the library does.
pub(crate) use crate::format::lease::MAX_DELAY as MAX_LEASE_DELAY;
pub(crate) use crate::logging::{TARGET as LOG_TARGET, plain};
pub(crate) use crate::settings::{
    ENGINE_PREFIXES, ENGINE_SWITCHES, Settings, is_plugins_own, parse_duration, parse_size,
};

pub(crate) fn root_count(client: &crate::Client) -> usize {
    client.0.stores.all().len()
}

/// Runs work of this module to its end, on the caller's thread and beside the client's I/O.
pub(crate) fn block_on<T>(client: &crate::Client, work: impl Future<Output = T>) -> T {
    client.runtime().block_on(work)
}
