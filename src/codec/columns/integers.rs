//! Up to 65,536 words, as their least and the byte planes of what each adds to it.

use super::{StreamReader, Tools};
use crate::codec::Decoded;
use crate::codec::buffer::Buffer;
use crate::codec::input::Input;
use crate::codec::section::Packing;

impl Tools {
    /// Writes `words[from..]`.
    pub(super) fn write_words(&mut self, from: usize, compress: bool, out: &mut Buffer) {
        let count = self.words.len() - from;
        let (least, greatest) = (self.kernels.bounds)(&self.words[from..]);
        let bits =
            if count == 0 { 0 } else { u64::BITS - greatest.abs_diff(least).leading_zeros() };
        put_word(if count == 0 { 0 } else { least }, out);
        out.put_byte(bits.div_ceil(8) as u8);
        let mut plane = std::mem::take(&mut self.plane);
        for shift in (0..bits).step_by(8) {
            (self.kernels.to_plane)(&self.words[from..], least, shift, plane.reset(count));
            let packing = Packing::in_bits(plane.padded());
            if compress {
                self.compress_or(packing, plane.padded(), out);
            } else {
                packing.write(plane.padded(), out);
            }
        }
        self.plane = plane;
    }
}

impl StreamReader {
    /// Adds `count` to `words`.
    pub(super) fn read_words(&mut self, input: &mut Input, count: usize) -> Decoded<()> {
        let from = self.words.len();
        self.words.resize(from + count, word(input)?);
        let planes = u32::from(input.byte()?);
        if planes > 8 {
            return Err("integers have more planes than a word");
        }
        for shift in (0..8 * planes).step_by(8) {
            self.decompressor.read_exactly(input, count, self.plane.reset(count))?;
            (self.kernels.add_plane)(self.plane.contents(), shift, &mut self.words[from..]);
        }
        Ok(())
    }
}

/// A length, and then as few bytes as keep the word's sign.
pub(super) fn put_word(word: i64, out: &mut Buffer) {
    let len = (65 - (word ^ word >> 63).leading_zeros() as usize).div_ceil(8);
    out.put_byte(len as u8);
    out.put(&word.to_le_bytes()[..len]);
}

pub(super) fn word(input: &mut Input) -> Decoded<i64> {
    let len = usize::from(input.byte()?);
    match input.take(len)? {
        [low @ .., high] if len <= 8 => {
            let high = i64::from(high.cast_signed());
            Ok(low.iter().rev().fold(high, |word, &byte| word << 8 | i64::from(byte)))
        }
        _ => Err("a word has an impossible length"),
    }
}
