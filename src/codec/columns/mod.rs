//! The three kinds of stream that every Arrow type is made of: flags, values of one width, and
//! strings. This knows no types. The caller says what comes next, when writing and when reading.

mod choice;
mod flags;
mod integers;
mod strings;
#[cfg(test)]
mod tests;
mod text;
mod values;

use super::Compression;
use super::Decoded;
use super::buffer::{Buffer, SLACK};
use super::dictionary::Dictionary;
use super::input::Input;
use super::kernels::Kernels;
use super::letters::LetterWriter;
use super::section::{Compressor, Decompressor};
use choice::Choice;

/// Writes records that all have the same streams, in the same order.
pub struct StreamWriter {
    out: Buffer,
    /// What each stream has learnt from the records before.
    streams: Vec<Stream>,
    next: usize,
    tools: Tools,
    lengths: Buffer,
    dense: Buffer,
}

struct Stream {
    choice: Choice,
    letters: LetterWriter,
}

/// What the ways of writing a stream share.
struct Tools {
    kernels: Kernels,
    compressor: Option<Compressor>,
    dictionary: Dictionary,
    words: Vec<i64>,
    plane: Buffer,
}

impl StreamWriter {
    pub fn new(compression: Compression) -> Self {
        let (out, streams, next, lengths, dense, words, plane) = Default::default();
        let (kernels, compressor) = (Kernels::best(), Compressor::new(compression));
        let tools = Tools { kernels, compressor, dictionary: Dictionary::new(), words, plane };
        Self { out, streams, next, tools, lengths, dense }
    }

    /// Starts the next record.
    pub fn clear(&mut self) {
        // Or the room for one huge row would stay, outside the budget.
        const MOST_KEPT: usize = 2 << 20;
        for buffer in [&mut self.out, &mut self.lengths, &mut self.dense] {
            if buffer.held() > MOST_KEPT {
                *buffer = Buffer::default();
            }
        }
        self.out.clear();
        self.next = 0;
    }

    pub fn record(&self) -> &[u8] {
        self.out.contents()
    }

    pub fn byte(&mut self, byte: u8) {
        self.out.put_byte(byte);
    }

    pub fn count(&mut self, count: u32) {
        self.out.put(&count.to_le_bytes());
    }

    /// Gives the place in `streams` of the one that comes next.
    fn advance(&mut self) -> usize {
        if self.next == self.streams.len() {
            self.streams.push(Stream { choice: Choice::default(), letters: LetterWriter::new() });
        }
        self.next += 1;
        self.next - 1
    }
}

/// Reads the streams of one record after another. A record may be any bytes at all.
pub struct StreamReader {
    kernels: Kernels,
    decompressor: Decompressor,
    words: Vec<i64>,
    plane: Buffer,
    indexes: Buffer,
}

impl Default for StreamReader {
    fn default() -> Self {
        let (decompressor, words, plane, indexes) = Default::default();
        Self { kernels: Kernels::best(), decompressor, words, plane, indexes }
    }
}

impl Input<'_> {
    pub fn count(&mut self) -> Decoded<usize> {
        Ok(bytemuck::pod_read_unaligned::<u32>(self.take(size_of::<u32>())?).to_le() as usize)
    }
}

/// Decoded bytes, aligned for any value.
pub struct Aligned {
    pub words: Vec<u128>,
    pub len: usize,
}

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        Self { words: vec![0; (len + SLACK).div_ceil(size_of::<u128>())], len }
    }

    pub fn contents(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }

    pub fn with_slack(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.words)
    }
}
