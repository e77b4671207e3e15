//! Turns the records of a block into its body and back. Bytes only; `docs/codec.md` has the format.

mod cipher;

use bytemuck::{Pod, Zeroable};

pub(crate) use cipher::{Cipher, MasterKey};

/// How block bodies are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Lz4,
    Zstd(i32),
}

/// Where a record lies in the writer's arena.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Span {
    pub(crate) offset: u32,
    pub(crate) len: u32,
}
