//! Format version 1, as `docs/format.md` specifies it: bytes only, no I/O.

pub(crate) mod block;
pub(crate) mod digest;
pub(crate) mod envelope;
pub(crate) mod footer;
pub(crate) mod index;
pub(crate) mod lease;
pub(crate) mod location;
pub(crate) mod object;
pub(crate) mod pack;
pub(crate) mod plan;
pub(crate) mod section;
pub(crate) mod shuffle;
pub(crate) mod snapshot;
pub(crate) mod trailer;
pub(crate) mod wire;
