//! What every other layer uses, and which knows nothing of shuffles.

pub mod counters;
pub(crate) mod crc;
pub mod error;
pub mod fork;
pub mod limits;
pub mod logging;
pub mod random;
pub mod runtime;
pub mod text;
