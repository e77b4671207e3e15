//! AVX2: a register holds a tile of row `i` in its low half, and of row `i + 16` in its high half.

use std::arch::x86_64::*;

use super::{Extremes, GROUP, Kernels, TILE, Tile, chunk, chunk_mut};

pub(super) fn detect() -> Option<Kernels> {
    is_x86_feature_detected!("avx2").then_some(Kernels {
        // SAFETY: this is handed out only if the CPU has AVX2.
        extremes: |rows, starts| unsafe { extremes(rows, starts) },
        // SAFETY: as above.
        split: |rows, starts, base, planes, stride| unsafe {
            split(rows, starts, base, planes, stride)
        },
        // SAFETY: as above.
        join: |planes, base, starts, rows| unsafe { join(planes, base, starts, rows) },
    })
}

#[target_feature(enable = "avx2")]
fn extremes(rows: &[u8], starts: &[u32]) -> Extremes {
    let (mut min, mut max) = (_mm_set1_epi8(-1), _mm_setzero_si128());
    let (mut signed_min, mut signed_max) = (_mm_set1_epi8(i8::MAX), _mm_set1_epi8(i8::MIN));
    for &start in starts {
        let row = load(chunk(rows, start as usize));
        min = _mm_min_epu8(min, row);
        max = _mm_max_epu8(max, row);
        signed_min = _mm_min_epi8(signed_min, row);
        signed_max = _mm_max_epi8(signed_max, row);
    }
    Extremes {
        min: bytes(min),
        max: bytes(max),
        signed_min: bytes(signed_min),
        signed_max: bytes(signed_max),
    }
}

#[target_feature(enable = "avx2")]
fn split(rows: &[u8], starts: &[u32], base: &Tile, planes: &mut [u8], stride: usize) {
    let base = _mm256_broadcastsi128_si256(load(base));
    for (group, starts) in starts.as_chunks::<GROUP>().0.iter().enumerate() {
        let mut vectors = [_mm256_setzero_si256(); TILE];
        for i in 0..TILE {
            let low = load(chunk(rows, starts[i] as usize));
            let high = load(chunk(rows, starts[i + TILE] as usize));
            vectors[i] = _mm256_sub_epi8(_mm256_set_m128i(high, low), base);
        }
        for (p, vector) in transpose(vectors).into_iter().enumerate() {
            *chunk_mut(planes, p * stride + group * GROUP) = wide_bytes(vector);
        }
    }
}

#[target_feature(enable = "avx2")]
fn join(planes: &[&[u8]; TILE], base: &Tile, starts: &[u32], rows: &mut [u8]) {
    let base = _mm256_broadcastsi128_si256(load(base));
    for (group, starts) in starts.as_chunks::<GROUP>().0.iter().enumerate() {
        let mut vectors = [_mm256_setzero_si256(); TILE];
        for p in 0..TILE {
            vectors[p] = wide_load(chunk(planes[p], group * GROUP));
        }
        vectors = transpose(vectors);
        for i in 0..TILE {
            vectors[i] = _mm256_add_epi8(vectors[i], base);
            *chunk_mut(rows, starts[i] as usize) = bytes(_mm256_castsi256_si128(vectors[i]));
        }
        for i in 0..TILE {
            let high = _mm256_extracti128_si256::<1>(vectors[i]);
            *chunk_mut(rows, starts[i + TILE] as usize) = bytes(high);
        }
    }
}

/// Transposes the 16 by 16 bytes in each half: four perfect shuffles swap row and column.
#[inline]
#[target_feature(enable = "avx2")]
fn transpose(vectors: [__m256i; TILE]) -> [__m256i; TILE] {
    interleave(interleave(interleave(interleave(vectors))))
}

#[inline]
#[target_feature(enable = "avx2")]
fn interleave(vectors: [__m256i; TILE]) -> [__m256i; TILE] {
    let mut mixed = vectors;
    for i in 0..TILE / 2 {
        mixed[2 * i] = _mm256_unpacklo_epi8(vectors[i], vectors[i + TILE / 2]);
        mixed[2 * i + 1] = _mm256_unpackhi_epi8(vectors[i], vectors[i + TILE / 2]);
    }
    mixed
}

#[inline(always)]
fn load(bytes: &Tile) -> __m128i {
    // SAFETY: both types are 16 bytes in which any bits are valid.
    unsafe { std::mem::transmute(*bytes) }
}

#[inline(always)]
fn bytes(vector: __m128i) -> Tile {
    // SAFETY: both types are 16 bytes in which any bits are valid.
    unsafe { std::mem::transmute(vector) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn wide_load(bytes: &[u8; GROUP]) -> __m256i {
    // SAFETY: both types are 32 bytes in which any bits are valid.
    unsafe { std::mem::transmute(*bytes) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn wide_bytes(vector: __m256i) -> [u8; GROUP] {
    // SAFETY: both types are 32 bytes in which any bits are valid.
    unsafe { std::mem::transmute(vector) }
}
