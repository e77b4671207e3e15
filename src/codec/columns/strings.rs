//! Strings, as their lengths and their text, or as a dictionary if a few of them repeat.

use super::text::Effort;
use super::{Aligned, StreamReader, StreamWriter};
use crate::codec::Decoded;
use crate::codec::bits::sum;
use crate::codec::buffer::{Buffer, copy_spans, word_at};
use crate::codec::dictionary::read_indexes;
use crate::codec::input::Input;

const PLAIN: u8 = 0;
const DICTIONARY: u8 = 1;

/// A dictionary's key is three words of a string, so it tells apart any that are no longer.
const KEY_BYTES: usize = 24;

impl StreamWriter {
    /// String `i` is `text[bounds[i]..bounds[i + 1]]`. Those that are not valid must be empty.
    pub fn strings(&mut self, bounds: &[u32], text: &Buffer, valid: Option<&[u8]>) {
        let kept: Vec<u32>;
        let bounds = match valid {
            None => bounds,
            Some(valid) => {
                let ends = bounds[1..].iter().zip(valid).filter(|(_, is_valid)| **is_valid == 1);
                kept = [0].into_iter().chain(ends.map(|(end, _)| *end)).collect();
                &kept
            }
        };
        // The search gives up within a few dozen strings if they rarely repeat.
        if self.tools.compressor.is_some() && text.len() > 0 && self.find_repeats(bounds, text) {
            self.write_dictionary(bounds, text);
        } else {
            self.byte(PLAIN);
            self.lengths(bounds, None);
            let stream = self.advance();
            self.tools.choose_text(&mut self.streams[stream], text.padded(), &mut self.out);
        }
    }

    fn find_repeats(&mut self, bounds: &[u32], text: &Buffer) -> bool {
        let bytes = text.with_slack();
        let spans = || {
            bounds
                .iter()
                .zip(&bounds[1..])
                .map(|(&start, &end)| (start as usize, (end - start) as usize))
        };
        let mask = |len: usize| u64::MAX.unbounded_shr(64 - 8 * len.min(8) as u32);
        if spans().fold(0, |all, (_, len)| all | len as u32) < 8 {
            let key = |(start, len)| [word_at(bytes, start) & mask(len) | (len as u64) << 56];
            return self.tools.dictionary.build(spans().map(key), |_, _| true);
        }
        let key = |(start, len): (usize, usize)| {
            let (last, word) = (len.saturating_sub(8), |at| word_at(bytes, start + at) & mask(len));
            [word(0), word(last / 2), word(last), len as u64]
        };
        let string = |row: usize| &bytes[bounds[row] as usize..bounds[row + 1] as usize];
        let is_short = |row: usize| (bounds[row + 1] - bounds[row]) as usize <= KEY_BYTES;
        let confirm = |first, row| is_short(row) || string(first) == string(row);
        self.tools.dictionary.build(spans().map(key), confirm)
    }

    fn write_dictionary(&mut self, bounds: &[u32], text: &Buffer) {
        self.byte(DICTIONARY);
        let (_, stream) = (self.advance(), self.advance());
        let tools = &mut self.tools;
        tools.dictionary.write_indexes(&mut self.out);
        self.dense.clear();
        tools.words.clear();
        for &row in tools.dictionary.first_rows() {
            let (start, end) = (bounds[row as usize], bounds[row as usize + 1]);
            tools.words.push((end - start).into());
            self.dense.put(&text.contents()[start as usize..end as usize]);
        }
        tools.write_words(0, false, &mut self.out);
        let letters = &mut self.streams[stream].letters;
        tools.write_text(self.dense.padded(), Effort::Compress, letters, &mut self.out);
    }
}

impl StreamReader {
    /// Gives the length of each as a `u32`, and their text, which is refused if over `most` bytes.
    pub fn strings(
        &mut self,
        input: &mut Input,
        count: usize,
        most: usize,
    ) -> Decoded<(Aligned, Aligned)> {
        let room = |len: u64| match usize::try_from(len) {
            Ok(len) if len <= most => Ok(Aligned::zeros(len)),
            _ => Err("strings are longer than a batch can be"),
        };
        match input.byte()? {
            PLAIN => {
                let lengths = self.values(input, count, size_of::<u32>())?;
                let mut text = room(sum(bytemuck::cast_slice(lengths.contents())))?;
                self.text(input, text.len, text.with_slack())?;
                Ok((lengths, text))
            }
            DICTIONARY => self.read_dictionary(input, count, room),
            _ => Err("strings have a form that is unknown to this version"),
        }
    }

    fn read_dictionary(
        &mut self,
        input: &mut Input,
        count: usize,
        room: impl Fn(u64) -> Decoded<Aligned>,
    ) -> Decoded<(Aligned, Aligned)> {
        let count_of_entries = read_indexes(input, count, &mut self.indexes)?;
        self.words.clear();
        self.read_words(input, count_of_entries)?;
        let (mut starts, mut sizes, mut end) = ([0; 256], [0; 256], 0);
        for (entry, &size) in self.words.iter().enumerate() {
            (starts[entry], sizes[entry]) = (end as usize, size as u32);
            end += u64::from(size as u32);
        }
        let mut entries = room(end)?;
        self.text(input, entries.len, entries.with_slack())?;

        let indexes = || self.indexes.contents().iter().map(|&index| usize::from(index));
        let mut lengths = Aligned::zeros(count * size_of::<u32>());
        let each: &mut [u32] = bytemuck::cast_slice_mut(&mut lengths.words);
        each.iter_mut().zip(indexes()).for_each(|(length, index)| *length = sizes[index]);
        let mut text = room(sum(&each[..count]))?;
        if sizes[..count_of_entries].iter().all(|&size| size == 1) {
            let mut letters = [0; 256];
            letters[..count_of_entries].copy_from_slice(entries.contents());
            text.with_slack()
                .iter_mut()
                .zip(indexes())
                .for_each(|(to, index)| *to = letters[index]);
        } else {
            let spans = indexes().map(|index| (starts[index], sizes[index] as usize));
            copy_spans(entries.with_slack(), spans, text.len, text.with_slack());
        }
        Ok((lengths, text))
    }
}
