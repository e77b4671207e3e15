//! Failures that read the same on every kind of store.

use crate::base::error::Error;

pub(super) fn missing() -> Error {
    Error::lost("the object does not exist")
}

pub(super) fn cut_short(length: Option<u64>) -> Error {
    Error::corrupt(match length {
        Some(length) => format!("the object is only {length} bytes long"),
        None => "the object ends before that range".to_owned(),
    })
}

pub(super) fn too_long(length: u64, max: usize) -> Error {
    Error::limit(format!("the object is {length} bytes long, and the limit is {max}"))
}

pub(super) fn cancelled() -> Error {
    Error::cancelled("the request was cancelled")
}

pub(super) fn probe_changed() -> Error {
    Error::unavailable("a probe read back differently from how it was written")
}
