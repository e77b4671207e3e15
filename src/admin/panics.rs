//! Panics, for callers that report them as they do errors.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::base::error::{Error, Result};

/// Turns a panic into an error, with its message.
pub fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(Error::of_panic(&*payload)))
}
