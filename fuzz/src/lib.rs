//! What the fuzz targets check.
//!
//! Each check takes any bytes, panics if a rule is broken, and says whether they were accepted.
//! Inputs leave out checksums, which the checks supply, so that mutations reach the parsers.

mod arrow;
mod blocks;
mod messages;
mod packs;
#[cfg(not(fuzzing))]
pub mod seeds;
mod settings;
mod stored;
mod target;
mod traces;

pub use arrow::{arrow, columns};
pub use blocks::block;
pub use messages::{descriptor, footer, index, location, plan};
pub use packs::{pack, section};
pub use settings::settings;
pub use stored::{reader, snapshot};
pub use traces::trace;

use dovetail::internals::format::wire::Put;

/// Adds the checksum that ends an envelope.
fn sealed(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    bytes.fixed32(crc32c::crc32c(input));
    bytes
}
