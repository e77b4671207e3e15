//! AVX2: a register holds a tile of row `i` in its low half, and of row `i + 16` in its high half.

use std::arch::x86_64::*;

use super::{
    Alphabet, Codes, Extremes, GROUP, Kernels, LETTERS, RUN, TILE, Tile, chunk, chunk_mut, words,
};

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
        // SAFETY: as above.
        to_codes: |text, alphabet, codes, rare| unsafe { to_codes(text, alphabet, codes, rare) },
        // SAFETY: as above.
        from_codes: |codes, alphabet, text, rare| unsafe {
            from_codes(codes, alphabet, text, rare)
        },
        // SAFETY: as above.
        widen: |bytes, width, words| unsafe { widen(bytes, width, words) },
        // SAFETY: as above.
        narrow: |words, width, bytes| unsafe { narrow(words, width, bytes) },
        // SAFETY: as above.
        bounds: |words| unsafe { bounds(words) },
        // SAFETY: as above.
        to_plane: |words, base, shift, plane| unsafe { to_plane(words, base, shift, plane) },
        // SAFETY: as above.
        add_plane: |plane, shift, words| unsafe { add_plane(plane, shift, words) },
    })
}

#[target_feature(enable = "avx2")]
fn widen(bytes: &[u8], width: usize, words: &mut [i64]) -> bool {
    words::widen(bytes, width, words)
}

#[target_feature(enable = "avx2")]
fn narrow(words: &[i64], width: usize, bytes: &mut [u8]) {
    words::narrow(words, width, bytes);
}

#[target_feature(enable = "avx2")]
fn bounds(words: &[i64]) -> (i64, i64) {
    words::bounds(words)
}

/// The compiler narrows words to bytes slowly, so this packs 32 at a time by hand.
#[target_feature(enable = "avx2")]
fn to_plane(words: &[i64], base: i64, shift: u32, plane: &mut [u8]) {
    let (groups, rest) = words.as_chunks::<GROUP>();
    let (bases, count) = (_mm256_set1_epi64x(base), _mm_cvtsi32_si128(shift.cast_signed()));
    for (group, out) in groups.iter().zip(plane.as_chunks_mut::<GROUP>().0) {
        let four = |at: usize| {
            let four = _mm256_setr_epi64x(group[at], group[at + 1], group[at + 2], group[at + 3]);
            let shifted = _mm256_srl_epi64(_mm256_sub_epi64(four, bases), count);
            _mm256_and_si256(shifted, _mm256_set1_epi64x(0xff))
        };
        let eight = |at| _mm256_packus_epi32(four(at), four(at + 4));
        let sixteen = |at| _mm256_packus_epi32(eight(at), eight(at + 8));
        // Packing stays within each half, so the halves have alternate pairs.
        let pairs = _mm256_packus_epi16(sixteen(0), sixteen(16));
        let (even, odd) = (_mm256_castsi256_si128(pairs), _mm256_extracti128_si256::<1>(pairs));
        let (low, high) = (_mm_unpacklo_epi16(even, odd), _mm_unpackhi_epi16(even, odd));
        *out = wide_bytes(_mm256_set_m128i(high, low));
    }
    words::to_plane(rest, base, shift, &mut plane[words.len() - rest.len()..]);
}

#[target_feature(enable = "avx2")]
fn add_plane(plane: &[u8], shift: u32, words: &mut [i64]) {
    words::add_plane(plane, shift, words);
}

#[target_feature(enable = "avx2")]
fn extremes(rows: &[u8], starts: &[u32]) -> Extremes {
    let (mut min, mut max) = (_mm256_set1_epi8(-1), _mm256_setzero_si256());
    let mut signed_min = _mm256_set1_epi8(i8::MAX);
    let mut signed_max = _mm256_set1_epi8(i8::MIN);
    let row = |start: u32| load(chunk(rows, start as usize));
    let mut add = |low, high| {
        let both = _mm256_set_m128i(row(high), row(low));
        min = _mm256_min_epu8(min, both);
        max = _mm256_max_epu8(max, both);
        signed_min = _mm256_min_epi8(signed_min, both);
        signed_max = _mm256_max_epi8(signed_max, both);
    };
    let (fours, rest) = starts.as_chunks::<4>();
    for four in fours {
        add(four[0], four[1]);
        add(four[2], four[3]);
    }
    rest.iter().for_each(|&start| add(start, start));
    let low = _mm256_castsi256_si128;
    let high = _mm256_extracti128_si256::<1>;
    Extremes {
        min: bytes(_mm_min_epu8(low(min), high(min))),
        max: bytes(_mm_max_epu8(low(max), high(max))),
        signed_min: bytes(_mm_min_epi8(low(signed_min), high(signed_min))),
        signed_max: bytes(_mm_max_epi8(low(signed_max), high(signed_max))),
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

#[target_feature(enable = "avx2")]
fn to_codes(text: &[[u8; RUN]], alphabet: &Alphabet, codes: &mut [Codes], rare: &mut [u64]) {
    let alphabet = _mm256_broadcastsi128_si256(load(alphabet));
    let pair = |codes| _mm256_maddubs_epi16(codes, _mm256_set1_epi16(0x1001));
    for ((run, codes), rare) in text.iter().zip(codes).zip(rare) {
        let low = search(alphabet, wide_load(chunk(run, 0)));
        let high = search(alphabet, wide_load(chunk(run, GROUP)));
        let packed = _mm256_packus_epi16(pair(low), pair(high));
        *codes = wide_bytes(_mm256_permute4x64_epi64::<0b11_01_10_00>(packed));
        *rare = rare_mask(low) | rare_mask(high) << GROUP;
    }
}

/// A binary search for each byte, with the shuffle as its table.
#[inline]
#[target_feature(enable = "avx2")]
fn search(alphabet: __m256i, bytes: __m256i) -> __m256i {
    let mut place = _mm256_setzero_si256();
    for step in [8, 4, 2, 1] {
        let step = _mm256_set1_epi8(step);
        let letter = _mm256_shuffle_epi8(alphabet, _mm256_or_si256(place, step));
        place = _mm256_or_si256(place, _mm256_andnot_si256(_mm256_cmpgt_epi8(letter, bytes), step));
    }
    let found = _mm256_cmpeq_epi8(_mm256_shuffle_epi8(alphabet, place), bytes);
    _mm256_or_si256(place, _mm256_andnot_si256(found, _mm256_set1_epi8(LETTERS as i8)))
}

#[target_feature(enable = "avx2")]
fn from_codes(codes: &[Codes], alphabet: &Alphabet, text: &mut [[u8; RUN]], rare: &mut [u64]) {
    let alphabet = _mm256_broadcastsi128_si256(load(alphabet));
    for ((codes, run), rare) in codes.iter().zip(text).zip(rare) {
        *rare = 0;
        for at in [0, GROUP] {
            let pairs = _mm256_cvtepu8_epi16(load(chunk(codes, at / 2)));
            let spread = _mm256_or_si256(pairs, _mm256_slli_epi16::<4>(pairs));
            let codes = _mm256_and_si256(spread, _mm256_set1_epi8(0x0f));
            *chunk_mut(run, at) = wide_bytes(_mm256_shuffle_epi8(alphabet, codes));
            *rare |= rare_mask(codes) << at;
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn rare_mask(codes: __m256i) -> u64 {
    let is_rare = _mm256_cmpeq_epi8(codes, _mm256_set1_epi8(LETTERS as i8));
    _mm256_movemask_epi8(is_rare).cast_unsigned().into()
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
