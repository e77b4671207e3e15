//! Loops over a column of integers, widened to words. They are written for the compiler to
//! vectorise, and are inlined so that each CPU's table gets a copy with its own instructions.

#[inline(always)]
pub(super) fn widen(bytes: &[u8], width: usize, words: &mut [i64]) -> bool {
    #[inline(always)]
    fn each<const W: usize>(bytes: &[u8], words: &mut [i64], read: impl Fn([u8; W]) -> i64) {
        words.iter_mut().zip(bytes.as_chunks().0).for_each(|(word, value)| *word = read(*value));
    }
    #[inline(always)]
    fn lowest<const W: usize>(bytes: &[u8], words: &mut [i64]) -> bool {
        let mut differing = 0;
        for (word, value) in words.iter_mut().zip(bytes.as_chunks::<W>().0) {
            let parts = value.as_chunks().0;
            *word = i64::from_le_bytes(parts[0]);
            for part in &parts[1..] {
                differing |= i64::from_le_bytes(*part) ^ *word >> 63;
            }
        }
        differing == 0
    }
    match width {
        1 => each(bytes, words, |value| i8::from_le_bytes(value).into()),
        2 => each(bytes, words, |value| i16::from_le_bytes(value).into()),
        4 => each(bytes, words, |value| i32::from_le_bytes(value).into()),
        8 => each(bytes, words, i64::from_le_bytes),
        16 => return lowest::<16>(bytes, words),
        _ => return lowest::<32>(bytes, words),
    }
    true
}

#[inline(always)]
pub(super) fn narrow(words: &[i64], width: usize, bytes: &mut [u8]) {
    #[inline(always)]
    fn each<const W: usize>(words: &[i64], bytes: &mut [u8], write: impl Fn(i64) -> [u8; W]) {
        bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(to, word)| *to = write(*word));
    }
    match width {
        1 => each(words, bytes, |word| (word as i8).to_le_bytes()),
        2 => each(words, bytes, |word| (word as i16).to_le_bytes()),
        4 => each(words, bytes, |word| (word as i32).to_le_bytes()),
        8 => each(words, bytes, i64::to_le_bytes),
        16 => each(words, bytes, |word| i128::from(word).to_le_bytes()),
        _ => each(words, bytes, |word| {
            let mut value = [(word >> 63) as u8; 32];
            value[..8].copy_from_slice(&word.to_le_bytes());
            value
        }),
    }
}

#[inline(always)]
pub(super) fn bounds(words: &[i64]) -> (i64, i64) {
    words.iter().fold((i64::MAX, i64::MIN), |(min, max), &word| (min.min(word), max.max(word)))
}

#[inline(always)]
pub(super) fn to_plane(words: &[i64], base: i64, shift: u32, plane: &mut [u8]) {
    for (byte, word) in plane.iter_mut().zip(words) {
        *byte = (word.wrapping_sub(base).cast_unsigned() >> shift) as u8;
    }
}

#[inline(always)]
pub(super) fn add_plane(plane: &[u8], shift: u32, words: &mut [i64]) {
    for (word, &byte) in words.iter_mut().zip(plane) {
        *word = word.wrapping_add(i64::from(byte) << shift);
    }
}
