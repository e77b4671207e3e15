//! Shuffle on object storage, with no shuffle servers.

mod codec;
mod counters;
mod error;
mod settings;
mod store;

pub use error::{Error, ErrorKind, MapAttempt, Result};
