//! Format version 1, as `docs/format.md` specifies it: bytes only, no I/O.

pub mod block;
pub mod digest;
pub mod envelope;
pub mod footer;
pub mod index;
pub mod inlined;
pub mod lease;
pub mod location;
pub mod object;
pub mod pack;
pub mod peer;
pub mod plan;
pub mod section;
pub mod shuffle;
pub mod snapshot;
pub mod trailer;
pub mod wire;
