//! Vector kernels, picked at run time. Those for planes work on a tile: the first 16 bytes of
//! every row. Those for text work on runs of 64 bytes, and those for columns on signed words.
//!
//! This module uses nothing but `std`, so that its tests can be built alone for another CPU.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;
mod scalar;
#[cfg(test)]
mod tests;
mod words;

/// Bytes of a row, and so planes, in a tile.
pub const TILE: usize = 16;
/// `split` and `join` take rows in multiples of this.
pub const GROUP: usize = 32;

pub type Tile = [u8; TILE];

/// Bytes of text that have one mask.
pub const RUN: usize = 64;
/// The bytes that have a code. This is also the code for all others.
pub const LETTERS: usize = 15;

/// The letters. For `to_codes` they must rise as `i8`, and be followed by `i8::MAX`.
pub type Alphabet = [u8; LETTERS + 1];
/// A run's codes, two to a byte, the low half first.
pub type Codes = [u8; RUN / 2];

/// The extremes of each byte of a tile, over all rows.
#[derive(Debug, PartialEq, Eq)]
pub struct Extremes {
    pub min: Tile,
    pub max: Tile,
    /// With the bytes read as `i8`.
    pub signed_min: Tile,
    pub signed_max: Tile,
}

/// One CPU's kernels. Row `i` is `rows[starts[i]..]`. All panic rather than pass a slice's end.
#[derive(Clone, Copy)]
pub struct Kernels {
    pub extremes: fn(rows: &[u8], starts: &[u32]) -> Extremes,
    /// Sets `planes[p * stride + i]` to byte `p` of row `i`, less `base[p]`.
    pub split: Split,
    /// Sets byte `p` of row `i` to `planes[p][i]` plus `base[p]`. Rows are written in order, so
    /// where they overlap the later one wins.
    pub join: Join,
    /// Gives each byte its place in the alphabet. Sets its bit in `rare` if its code is `LETTERS`,
    /// as it is for `i8::MAX` too.
    pub to_codes: ToCodes,
    /// Looks each code up in the alphabet, and sets its bit in `rare` if it is `LETTERS`.
    pub from_codes: FromCodes,
    /// Reads signed values of 1, 2, 4, 8, 16 or 32 bytes, and says whether they all fit a word.
    pub widen: fn(bytes: &[u8], width: usize, words: &mut [i64]) -> bool,
    /// Undoes `widen`. A word loses the bytes that do not fit.
    pub narrow: fn(words: &[i64], width: usize, bytes: &mut [u8]),
    /// The least and the greatest.
    pub bounds: fn(words: &[i64]) -> (i64, i64),
    /// Sets `plane[i]` to the byte at `shift` bits of `words[i] - base`.
    pub to_plane: fn(words: &[i64], base: i64, shift: u32, plane: &mut [u8]),
    /// Adds `plane[i] << shift` to `words[i]`.
    pub add_plane: fn(plane: &[u8], shift: u32, words: &mut [i64]),
}

type Split = fn(rows: &[u8], starts: &[u32], base: &Tile, planes: &mut [u8], stride: usize);
type Join = fn(planes: &[&[u8]; TILE], base: &Tile, starts: &[u32], rows: &mut [u8]);
type ToCodes = fn(text: &[[u8; RUN]], alphabet: &Alphabet, codes: &mut [Codes], rare: &mut [u64]);
type FromCodes = fn(codes: &[Codes], alphabet: &Alphabet, text: &mut [[u8; RUN]], rare: &mut [u64]);

impl Kernels {
    pub fn best() -> Self {
        Self::vector().unwrap_or(scalar::KERNELS)
    }

    fn vector() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        return avx2::detect();
        #[cfg(target_arch = "aarch64")]
        return neon::detect();
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        None
    }
}

pub const CACHE_LINE: usize = 64;

/// Asks for the cache line of `bytes[at]`. Harmless if `at` is past the end.
#[inline(always)]
pub fn prefetch(bytes: &[u8], at: usize) {
    let address = bytes.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, whatever the address, and changes no register.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

#[inline(always)]
fn chunk<const N: usize>(bytes: &[u8], at: usize) -> &[u8; N] {
    bytes[at..at + N].try_into().expect("the range has N bytes")
}

#[inline(always)]
fn chunk_mut<const N: usize>(bytes: &mut [u8], at: usize) -> &mut [u8; N] {
    (&mut bytes[at..at + N]).try_into().expect("the range has N bytes")
}
