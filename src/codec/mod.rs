//! Turns the records of a block into its body and back. Bytes only; `docs/codec.md` has the format.

pub mod bits;
pub mod buffer;
mod cipher;
#[cfg(feature = "arrow")]
pub mod columns;
mod decoder;
mod dictionary;
mod encoder;
mod fields;
pub mod input;
pub mod kernels;
mod letters;
mod planes;
mod section;
mod tails;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};

pub(crate) use cipher::{Cipher, MasterKey, Signer};
pub use decoder::Decoder;
pub use encoder::Encoder;
pub(crate) use kernels::{CACHE_LINE, prefetch};

/// The values of a block's encoding byte.
const ROWS: u8 = 0;
const PLANES: u8 = 1;

/// The error says what is wrong with the body.
pub type Decoded<T> = Result<T, &'static str>;

/// How block bodies are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Lz4,
    Zstd(i32),
}

/// Where a record lies in the writer's arena.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub offset: u32,
    pub len: u32,
}
