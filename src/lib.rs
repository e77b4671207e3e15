//! Shuffle on object storage, with no shuffle servers.

mod codec;
mod counters;
mod error;

pub use error::{Error, ErrorKind, MapAttempt, Result};
