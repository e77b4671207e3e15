//! What the fuzz targets check. It exists only in tests and under `cargo fuzz`.
//!
//! Each check takes any bytes, panics if a rule is broken, and says whether they were accepted.
//! Inputs leave out checksums, which the checks supply, so that mutations reach the parsers.

mod arrow;
mod blocks;
mod messages;
mod packs;
#[cfg(test)]
mod seeds;
mod stored;
#[cfg(test)]
mod tests;
mod traces;

pub use crate::settings::fuzzing::settings;
pub use arrow::arrow;
pub use blocks::block;
pub use messages::{descriptor, footer, index, location, plan};
pub use packs::{pack, section};
pub use stored::{reader, snapshot};
pub use traces::trace;

use crate::format::wire::Put;

/// Adds the checksum that ends an envelope.
fn sealed(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    bytes.fixed32(crc32c::crc32c(input));
    bytes
}
