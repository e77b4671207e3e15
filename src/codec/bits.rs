//! Bit packing of bytes, eight at a time in a word, and lists of numbers built on it.

use super::Decoded;
use super::buffer::{Buffer, SLACK, copy_with_slack, set_word, word_at};
use super::input::Input;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
const EACH_PAIR: u64 = 0x0001_0001_0001_0001;
const EACH_HALF: u64 = 0x0000_0001_0000_0001;
const HIGH_BITS: u64 = 0x80 * EACH_BYTE;
const MAX_NUMBER_BITS: u8 = 21;

/// The bits that the values from 0 to `max` need.
pub fn bits_for(max: u32) -> u8 {
    (u32::BITS - max.leading_zeros()) as u8
}

/// The least of some bytes, and the bits that the rest need above it.
pub fn range(bytes: &[u8]) -> (u8, u8) {
    let (min, max) = bytes.iter().fold((u8::MAX, 0), |(min, max), &b| (min.min(b), max.max(b)));
    (min, bits_for(u32::from(max - min)))
}

/// The places of the bits that are set, from the lowest.
pub fn set_bits(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut mask = mask.into();
    std::iter::from_fn(move || {
        // The remainder changes nothing, but spares the caller's bounds check.
        let place = (mask != 0).then(|| (mask.trailing_zeros() % u64::BITS) as usize)?;
        mask &= mask - 1;
        Some(place)
    })
}

pub fn packed_len(count: usize, bits: u8) -> usize {
    (count * usize::from(bits)).div_ceil(8)
}

/// Appends the first `count` values, less `base`, in `bits` bits each; 8 bits take no base.
/// `values` needs slack.
#[inline(always)]
pub fn pack(values: &[u8], count: usize, base: u8, bits: u8, out: &mut Buffer) {
    let len = packed_len(count, bits);
    let packed = out.append(len);
    let words = values[..count.next_multiple_of(8)].as_chunks().0;
    match bits {
        0 => return,
        1 => pack_words::<1>(words, base, packed),
        2 => pack_words::<2>(words, base, packed),
        3 => pack_words::<3>(words, base, packed),
        4 => pack_words::<4>(words, base, packed),
        5 => pack_words::<5>(words, base, packed),
        6 => pack_words::<6>(words, base, packed),
        7 => pack_words::<7>(words, base, packed),
        _ => return copy_with_slack(packed, 0, values, 0, count),
    }
    // Stale bytes after the last value must not show in the body.
    if let Some(last) = packed[..len].last_mut() {
        *last &= u8::MAX >> (8 * len - count * usize::from(bits));
    }
}

fn pack_words<const BITS: usize>(words: &[[u8; 8]], base: u8, packed: &mut [u8]) {
    let base = u64::from(base & 0x7f) * EACH_BYTE;
    let (one, two) = (((1 << BITS) - 1) * EACH_PAIR, 0xffff * EACH_HALF);
    for (i, word) in words.iter().enumerate() {
        // The high bits stop borrows from crossing bytes.
        let word = (u64::from_le_bytes(*word) | HIGH_BITS) - base;
        let word = word & one | (word & one << 8) >> (8 - BITS);
        let word = word & two | (word & two << 16) >> (16 - 2 * BITS);
        set_word(packed, i * BITS, word & 0xffff_ffff | word >> 32 << (4 * BITS));
    }
}

/// Undoes `pack`. `values` needs slack, which may be spoilt.
#[inline(always)]
pub fn unpack(
    input: &mut Input,
    count: usize,
    base: u8,
    bits: u8,
    values: &mut [u8],
) -> Decoded<()> {
    let onward = input.rest();
    let packed = input.take(packed_len(count, bits))?;
    let words = values[..count.next_multiple_of(8)].as_chunks_mut().0;
    match bits {
        0 => words.fill([base; 8]),
        1 => unpack_words::<1>(onward, base, words),
        2 => unpack_words::<2>(onward, base, words),
        3 => unpack_words::<3>(onward, base, words),
        4 => unpack_words::<4>(onward, base, words),
        5 => unpack_words::<5>(onward, base, words),
        6 => unpack_words::<6>(onward, base, words),
        7 => unpack_words::<7>(onward, base, words),
        8 if base == 0 && onward.len() >= SLACK => copy_with_slack(values, 0, onward, 0, count),
        8 if base == 0 => values[..count].copy_from_slice(packed),
        _ => return Err("packed bytes have an impossible width or base"),
    }
    Ok(())
}

fn unpack_words<const BITS: usize>(packed: &[u8], base: u8, words: &mut [[u8; 8]]) {
    let base = u64::from(base) * EACH_BYTE;
    let one = ((1 << BITS) - 1) * EACH_PAIR;
    let two = ((1 << (2 * BITS)) - 1) * EACH_HALF;
    let four = (1 << (4 * BITS)) - 1;
    let spread = |word: u64| {
        let word = word & four | (word >> (4 * BITS) & four) << 32;
        let word = word & two | (word >> (2 * BITS) & two) << 16;
        let word = word & one | (word >> BITS & one) << 8;
        // Adding the high bits apart stops carries from crossing bytes.
        ((word + (base & !HIGH_BITS)) ^ (base & HIGH_BITS)).to_le_bytes()
    };
    // Apart from the last few, which cannot be loaded whole, so that this loop is vectorised.
    let whole = (packed.len().saturating_sub(8 - BITS) / BITS).min(words.len());
    let (first, last) = words.split_at_mut(whole);
    for (i, out) in first.iter_mut().enumerate() {
        *out = spread(word_at(packed, i * BITS));
    }
    for (i, out) in (whole..).zip(last) {
        *out = spread(short(&packed[i * BITS..]));
    }
}

#[cold]
fn short(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Writes and reads lists of lengths: the least, then the byte planes of what each adds to it.
#[derive(Default)]
pub struct Numbers {
    plane: Buffer,
}

impl Numbers {
    pub fn write(&mut self, numbers: &[u32], out: &mut Buffer) {
        let first = numbers.first().copied().unwrap_or(0);
        let (min, max) = if numbers.iter().fold(0, |differ, n| differ | (n ^ first)) == 0 {
            (first, first)
        } else {
            // Signed, since x86-64 has no unsigned comparison of vectors to begin with.
            let signed = numbers.iter().map(|&n| n as i32);
            let (min, max) = signed.fold((i32::MAX, 0), |(min, max), n| (min.min(n), max.max(n)));
            (min as u32, max as u32)
        };
        let bits = bits_for(max - min);
        out.put_varint(min as usize);
        out.put_byte(bits);
        for shift in (0..bits).step_by(8) {
            let plane = self.plane.reset(numbers.len());
            for (byte, number) in plane.iter_mut().zip(numbers) {
                *byte = ((number - min) >> shift) as u8;
            }
            pack(plane, numbers.len(), 0, (bits - shift).min(8), out);
        }
    }

    /// Replaces `numbers` with `count` numbers, each under 2^29.
    pub fn read(&mut self, input: &mut Input, count: usize, numbers: &mut Vec<u32>) -> Decoded<()> {
        let min = input.varint()? as u32;
        let bits = input.byte()?;
        if bits > MAX_NUMBER_BITS {
            return Err("a list of lengths is too wide");
        }
        numbers.clear();
        numbers.resize(count, min);
        for shift in (0..bits).step_by(8) {
            let plane = self.plane.reset(count);
            unpack(input, count, 0, (bits - shift).min(8), plane)?;
            for (number, &byte) in numbers.iter_mut().zip(&*plane) {
                *number += u32::from(byte) << shift;
            }
        }
        Ok(())
    }
}

/// Replaces `bounds` with the start of each record, and then the end of the last.
pub fn set_bounds(lengths: &[u32], bounds: &mut Vec<u32>) {
    bounds.resize(lengths.len() + 1, 0);
    bounds[0] = 0;
    let mut end = 0;
    for (bound, length) in bounds[1..].iter_mut().zip(lengths) {
        end += length;
        *bound = end;
    }
}

pub fn sum(numbers: &[u32]) -> u64 {
    numbers.iter().map(|&number| u64::from(number)).sum()
}
