//! Values of one width: numbers, dates, decimals, lengths and keys.

use super::integers::{put_word, word};
use super::text::Effort;
use super::{Aligned, Stream, StreamReader, StreamWriter, Tools};
use crate::codec::Decoded;
use crate::codec::buffer::{Buffer, Padded};
use crate::codec::dictionary::read_indexes;
use crate::codec::input::Input;

/// Values are widened this many at a time, which bounds the scratch space.
const RUN: usize = 1 << 16;

const BYTES: u8 = 0;
const OFFSETS: u8 = 1;
const STEPS: u8 = 2;
const DICTIONARY: u8 = 3;

#[derive(Clone, Copy)]
enum Way {
    Bytes(Effort),
    Offsets { compress: bool },
    Steps { compress: bool },
    Dictionary,
}

const WAYS: [Way; 7] = [
    Way::Bytes(Effort::Store),
    Way::Offsets { compress: false },
    Way::Steps { compress: false },
    Way::Dictionary,
    Way::Offsets { compress: true },
    Way::Steps { compress: true },
    Way::Bytes(Effort::Compress),
];

fn is_integer(width: usize) -> bool {
    width.is_power_of_two() && width <= 32
}

impl StreamWriter {
    /// Leaves out the values whose byte in `valid` is 0. The width is at least 1.
    pub fn values(&mut self, values: &Buffer, width: usize, valid: Option<&[u8]>) {
        let stream = self.advance();
        let values = valid.map_or(values, |valid| {
            keep_valid(values.contents(), width, valid, &mut self.dense);
            &self.dense
        });
        self.tools.choose_values(&mut self.streams[stream], values.padded(), width, &mut self.out);
    }

    /// Writes the distances between `bounds`, but for the rows that are not valid.
    pub fn lengths(&mut self, bounds: &[u32], valid: Option<&[u8]>) {
        let mut lengths = std::mem::take(&mut self.lengths);
        let each = lengths.reset(size_of::<u32>() * (bounds.len() - 1)).as_chunks_mut().0;
        for (length, (start, end)) in each.iter_mut().zip(bounds.iter().zip(&bounds[1..])) {
            *length = (end - start).to_le_bytes();
        }
        self.values(&lengths, size_of::<u32>(), valid);
        self.lengths = lengths;
    }
}

fn keep_valid(values: &[u8], width: usize, valid: &[u8], kept: &mut Buffer) {
    // Every value is copied, and the next overwrites a null, since a branch would be mispredicted.
    #[inline(always)]
    fn copy(values: &[u8], width: usize, valid: &[u8], room: &mut [u8]) -> usize {
        values.chunks_exact(width).zip(valid).fold(0, |len, (value, &is_valid)| {
            room[len..len + width].copy_from_slice(value);
            len + width * usize::from(is_valid)
        })
    }
    let room = kept.reset(values.len());
    let len = match width {
        4 => copy(values, 4, valid, room),
        8 => copy(values, 8, valid, room),
        16 => copy(values, 16, valid, room),
        _ => copy(values, width, valid, room),
    };
    kept.truncate(len);
}

impl Tools {
    fn choose_values(&mut self, stream: &mut Stream, all: Padded, width: usize, out: &mut Buffer) {
        let ways = self.allowed(&WAYS);
        for values in all.chunks(RUN * width) {
            stream.choice.write(ways, values.len(), out, |way, out| match way {
                Way::Bytes(effort) => {
                    out.put_byte(BYTES);
                    self.write_text(values, effort, &mut stream.letters, out);
                    true
                }
                _ => self.widen(values.contents(), width) && self.write_integers(way, out),
            });
        }
    }

    fn widen(&mut self, values: &[u8], width: usize) -> bool {
        self.words.resize(values.len() / width, 0);
        is_integer(width) && (self.kernels.widen)(values, width, &mut self.words)
    }

    fn write_integers(&mut self, way: Way, out: &mut Buffer) -> bool {
        match way {
            Way::Offsets { compress } => {
                out.put_byte(OFFSETS);
                self.write_words(0, compress, out);
            }
            Way::Steps { compress } => {
                out.put_byte(STEPS);
                put_word(self.words[0], out);
                let mut before = 0;
                for word in &mut self.words {
                    (*word, before) = (word.wrapping_sub(before), *word);
                }
                self.write_words(1, compress, out);
            }
            _ => {
                let keys = self.words.iter().map(|word| [word.cast_unsigned()]);
                if !self.dictionary.build(keys, |_, _| true) {
                    return false;
                }
                out.put_byte(DICTIONARY);
                self.dictionary.write_indexes(out);
                let first_rows = self.dictionary.first_rows();
                for (entry, &row) in first_rows.iter().enumerate() {
                    self.words[entry] = self.words[row as usize];
                }
                self.words.truncate(first_rows.len());
                self.write_words(0, false, out);
            }
        }
        true
    }
}

impl StreamReader {
    pub fn values(&mut self, input: &mut Input, count: usize, width: usize) -> Decoded<Aligned> {
        let mut values = Aligned::zeros(count * width);
        for done in (0..count).step_by(RUN) {
            let (run, room) = (RUN.min(count - done), &mut values.with_slack()[done * width..]);
            match input.byte()? {
                BYTES => self.text(input, run * width, room)?,
                form if is_integer(width) => {
                    self.read_integers(form, input, run)?;
                    (self.kernels.narrow)(&self.words, width, room);
                }
                _ => return Err("values of this width cannot be integers"),
            }
        }
        Ok(values)
    }

    /// Replaces `words`.
    fn read_integers(&mut self, form: u8, input: &mut Input, count: usize) -> Decoded<()> {
        self.words.clear();
        match form {
            OFFSETS => self.read_words(input, count)?,
            STEPS => {
                self.words.push(word(input)?);
                self.read_words(input, count - 1)?;
                let mut sum = 0_i64;
                for word in &mut self.words {
                    sum = sum.wrapping_add(*word);
                    *word = sum;
                }
            }
            DICTIONARY => {
                let entries = read_indexes(input, count, &mut self.indexes)?;
                self.read_words(input, entries)?;
                let mut table = [0; 256];
                table[..entries].copy_from_slice(&self.words);
                self.words.clear();
                self.words.extend(self.indexes.contents().iter().map(|&i| table[usize::from(i)]));
            }
            _ => return Err("values have a form that is unknown to this version"),
        }
        Ok(())
    }
}
