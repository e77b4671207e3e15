//! Looks after whole roots: what they hold, whose it is, and what may go. It returns values and
//! prints nothing.
//!
//! It is public for the `dovetail` command, and any release may change it.

pub mod check;
pub mod damage;
pub mod denied;
mod expected;
pub mod filter;
pub mod inspect;
pub mod interrupt;
pub mod key;
pub mod life;
pub mod listing;
mod marks;
mod object;
pub mod panics;
pub(crate) mod permission;
pub mod progress;
mod reaper;
mod reaping;
pub mod removal;
pub mod replay;
pub mod settings;
pub mod skew;
pub mod survey;
pub mod sweep;
pub mod trial;
pub mod verify;
mod vigil;

pub use reaper::Reaper;

// What a program needs to show text and log lines as the library does.
pub use crate::base::logging::{TARGET as LOG_TARGET, plain};

pub fn root_count(client: &crate::Client) -> usize {
    client.resources.stores.all().len()
}

/// Runs work of this module to its end, on the caller's thread and beside the client's I/O.
pub fn block_on<T>(client: &crate::Client, work: impl Future<Output = T>) -> T {
    client.resources.runtime.handle.block_on(work)
}
