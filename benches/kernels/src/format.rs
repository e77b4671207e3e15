//! The part of the format that the arena and the checksum need.

#[path = "../../../src/format/block.rs"]
pub(crate) mod block;
#[path = "../../../src/format/wire.rs"]
mod wire;
