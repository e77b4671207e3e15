//! NEON: a register holds a tile of one row. Text is left to the scalar twin, and so are
//! columns, whose loops the compiler turns into NEON anyway.

use std::arch::aarch64::*;

use super::{Extremes, Kernels, TILE, Tile, chunk, chunk_mut, scalar};

pub(super) fn detect() -> Option<Kernels> {
    std::arch::is_aarch64_feature_detected!("neon").then_some(Kernels {
        // SAFETY: this is handed out only if the CPU has NEON.
        extremes: |rows, starts| unsafe { extremes(rows, starts) },
        // SAFETY: as above.
        split: |rows, starts, base, planes, stride| unsafe {
            split(rows, starts, base, planes, stride)
        },
        // SAFETY: as above.
        join: |planes, base, starts, rows| unsafe { join(planes, base, starts, rows) },
        ..scalar::KERNELS
    })
}

#[target_feature(enable = "neon")]
fn extremes(rows: &[u8], starts: &[u32]) -> Extremes {
    let (mut min, mut max) = (vdupq_n_u8(u8::MAX), vdupq_n_u8(u8::MIN));
    let (mut signed_min, mut signed_max) = (vdupq_n_s8(i8::MAX), vdupq_n_s8(i8::MIN));
    for &start in starts {
        let row = load(chunk(rows, start as usize));
        min = vminq_u8(min, row);
        max = vmaxq_u8(max, row);
        signed_min = vminq_s8(signed_min, vreinterpretq_s8_u8(row));
        signed_max = vmaxq_s8(signed_max, vreinterpretq_s8_u8(row));
    }
    Extremes {
        min: bytes(min),
        max: bytes(max),
        signed_min: bytes(vreinterpretq_u8_s8(signed_min)),
        signed_max: bytes(vreinterpretq_u8_s8(signed_max)),
    }
}

#[target_feature(enable = "neon")]
fn split(rows: &[u8], starts: &[u32], base: &Tile, planes: &mut [u8], stride: usize) {
    let base = load(base);
    for (group, starts) in starts.as_chunks::<TILE>().0.iter().enumerate() {
        let mut vectors = [base; TILE];
        for i in 0..TILE {
            vectors[i] = vsubq_u8(load(chunk(rows, starts[i] as usize)), base);
        }
        for (p, vector) in transpose(vectors).into_iter().enumerate() {
            *chunk_mut(planes, p * stride + group * TILE) = bytes(vector);
        }
    }
}

#[target_feature(enable = "neon")]
fn join(planes: &[&[u8]; TILE], base: &Tile, starts: &[u32], rows: &mut [u8]) {
    let base = load(base);
    for (group, starts) in starts.as_chunks::<TILE>().0.iter().enumerate() {
        let mut vectors = [base; TILE];
        for p in 0..TILE {
            vectors[p] = load(chunk(planes[p], group * TILE));
        }
        for (&start, vector) in starts.iter().zip(transpose(vectors)) {
            *chunk_mut(rows, start as usize) = bytes(vaddq_u8(vector, base));
        }
    }
}

/// Transposes 16 by 16 bytes: four perfect shuffles swap row and column.
#[inline]
#[target_feature(enable = "neon")]
fn transpose(vectors: [uint8x16_t; TILE]) -> [uint8x16_t; TILE] {
    interleave(interleave(interleave(interleave(vectors))))
}

#[inline]
#[target_feature(enable = "neon")]
fn interleave(vectors: [uint8x16_t; TILE]) -> [uint8x16_t; TILE] {
    let mut mixed = vectors;
    for i in 0..TILE / 2 {
        mixed[2 * i] = vzip1q_u8(vectors[i], vectors[i + TILE / 2]);
        mixed[2 * i + 1] = vzip2q_u8(vectors[i], vectors[i + TILE / 2]);
    }
    mixed
}

#[inline(always)]
fn load(bytes: &Tile) -> uint8x16_t {
    // SAFETY: both types are 16 bytes in which any bits are valid.
    unsafe { std::mem::transmute(*bytes) }
}

#[inline(always)]
fn bytes(vector: uint8x16_t) -> Tile {
    // SAFETY: both types are 16 bytes in which any bits are valid.
    unsafe { std::mem::transmute(vector) }
}
