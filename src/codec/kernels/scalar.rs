//! The plain twin of the vector kernels: their definition, and the fallback on other CPUs.

use super::words::{add_plane, bounds, narrow, to_plane, widen};
use super::{Alphabet, Codes, Extremes, Kernels, LETTERS, RUN, TILE, Tile, chunk, chunk_mut};

pub(super) const KERNELS: Kernels = Kernels {
    extremes,
    split,
    join,
    to_codes,
    from_codes,
    widen,
    narrow,
    bounds,
    to_plane,
    add_plane,
};

fn extremes(rows: &[u8], starts: &[u32]) -> Extremes {
    let mut found = Extremes {
        min: [u8::MAX; TILE],
        max: [u8::MIN; TILE],
        signed_min: [i8::MAX as u8; TILE],
        signed_max: [i8::MIN as u8; TILE],
    };
    for &start in starts {
        for (p, &byte) in chunk::<TILE>(rows, start as usize).iter().enumerate() {
            found.min[p] = found.min[p].min(byte);
            found.max[p] = found.max[p].max(byte);
            found.signed_min[p] = (found.signed_min[p] as i8).min(byte as i8) as u8;
            found.signed_max[p] = (found.signed_max[p] as i8).max(byte as i8) as u8;
        }
    }
    found
}

fn split(rows: &[u8], starts: &[u32], base: &Tile, planes: &mut [u8], stride: usize) {
    for (i, &start) in starts.iter().enumerate() {
        for (p, byte) in chunk::<TILE>(rows, start as usize).iter().enumerate() {
            planes[p * stride + i] = byte.wrapping_sub(base[p]);
        }
    }
}

fn join(planes: &[&[u8]; TILE], base: &Tile, starts: &[u32], rows: &mut [u8]) {
    for (i, &start) in starts.iter().enumerate() {
        for (p, byte) in chunk_mut::<TILE>(rows, start as usize).iter_mut().enumerate() {
            *byte = planes[p][i].wrapping_add(base[p]);
        }
    }
}

fn to_codes(text: &[[u8; RUN]], alphabet: &Alphabet, codes: &mut [Codes], rare: &mut [u64]) {
    let mut code_of = [LETTERS as u8; 256];
    (0..).zip(alphabet).for_each(|(code, &letter)| code_of[usize::from(letter)] = code);
    for ((run, codes), rare) in text.iter().zip(codes).zip(rare) {
        let run = run.map(|byte| code_of[usize::from(byte)]);
        *codes = std::array::from_fn(|i| run[2 * i] | run[2 * i + 1] << 4);
        *rare = rare_mask(&run);
    }
}

fn from_codes(codes: &[Codes], alphabet: &Alphabet, text: &mut [[u8; RUN]], rare: &mut [u64]) {
    for ((codes, run), rare) in codes.iter().zip(text).zip(rare) {
        let codes: [u8; RUN] = std::array::from_fn(|i| codes[i / 2] >> (i % 2 * 4) & 0x0f);
        *run = codes.map(|code| alphabet[usize::from(code)]);
        *rare = rare_mask(&codes);
    }
}

fn rare_mask(codes: &[u8; RUN]) -> u64 {
    codes.iter().rev().fold(0, |mask, &code| mask << 1 | u64::from(code == LETTERS as u8))
}
