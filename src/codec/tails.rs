//! Reads what `fields` wrote, and rebuilds each record's special fields and tail.

use super::Decoded;
use super::bits::{Numbers, sum};
use super::buffer::{Buffer, SLACK, copy_long, copy_with_slack, set_word, word_at};
use super::dictionary::read_indexes;
use super::fields::{END, INDEXED_VALUES, INDEXED_WORDS, LISTED_VALUES, Sections, Value};
use super::input::Input;

const MISMATCH: &str = "the lengths of the records do not add up";

/// What the header of a block says, and the width of its records' fixed part.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) count: usize,
    pub(super) raw_len: usize,
    pub(super) width: usize,
}

#[derive(Default)]
pub(super) struct FieldReader {
    /// Where in a record each reference lies, and then each reference's values for all rows.
    references: Vec<u32>,
    values: Vec<Value>,
    /// The same for the fields with a dictionary of words.
    word_fields: Vec<usize>,
    words: Vec<u64>,
    rest_lengths: Vec<u32>,
    codes: Vec<u32>,
    entries: Vec<Value>,
    indexes: Buffer,
    numbers: Numbers,
}

impl FieldReader {
    /// Reads the fields, and works out the records' lengths. Once this has passed, they add up
    /// to the block's, and every value lies inside its section.
    pub(super) fn read(
        &mut self,
        input: &mut Input,
        shape: Shape,
        sections: &Sections,
        lengths: &mut Vec<u32>,
    ) -> Decoded<()> {
        self.references.clear();
        self.values.clear();
        self.word_fields.clear();
        self.words.clear();
        let mut unread_values = 0..sections.values.len();
        let mut at = 0;
        loop {
            let tag = input.varint()?;
            if tag == END {
                break;
            }
            at += 8 * (tag >> 2);
            if at + 8 > shape.width {
                return Err("a field is outside the fixed part");
            }
            match tag & 3 {
                kind @ (LISTED_VALUES | INDEXED_VALUES) => {
                    self.read_values(input, kind, shape.count, &mut unread_values)?;
                    self.references.push(at as u32);
                }
                INDEXED_WORDS => {
                    let entries = read_indexes(input, shape.count, &mut self.indexes)?;
                    let entries = input.take(8 * entries)?;
                    let indexes = self.indexes.contents().iter();
                    self.words.extend(indexes.map(|&i| word_at(entries, 8 * usize::from(i))));
                    self.word_fields.push(at);
                }
                _ => return Err("a field is of an unknown kind"),
            }
            at += 8;
        }
        self.numbers.read(input, shape.count, &mut self.rest_lengths)?;
        if !unread_values.is_empty() || sum(&self.rest_lengths) != sections.rests.len() as u64 {
            return Err(MISMATCH);
        }
        self.add_up(shape, sections.rests.len(), lengths)
    }

    fn read_values(
        &mut self,
        input: &mut Input,
        kind: usize,
        count: usize,
        unread: &mut std::ops::Range<usize>,
    ) -> Decoded<()> {
        let indexed = kind == INDEXED_VALUES;
        let listed = if indexed { read_indexes(input, count, &mut self.indexes)? } else { count };
        self.numbers.read(input, listed, &mut self.codes)?;
        let mut end = unread.start as u64;
        let values = self.codes.iter().map(|&code| {
            let value = Value { start: end as u32, code };
            end += value.len() as u64;
            value
        });
        if indexed {
            self.entries.clear();
            self.entries.extend(values);
            let (indexes, entries) = (self.indexes.contents(), self.entries.as_slice());
            self.values.extend(indexes.iter().map(|&index| entries[usize::from(index)]));
        } else {
            self.values.extend(values);
        }
        if end > unread.end as u64 {
            return Err(MISMATCH);
        }
        unread.start = end as usize;
        Ok(())
    }

    fn add_up(&self, shape: Shape, rests_len: usize, lengths: &mut Vec<u32>) -> Decoded<()> {
        lengths.clear();
        lengths.extend(self.rest_lengths.iter().map(|rest| rest + shape.width as u32));
        let mut total = (shape.count * shape.width + rests_len) as u64;
        for column in self.values.chunks_exact(shape.count) {
            for (length, value) in lengths.iter_mut().zip(column) {
                *length = length.wrapping_add(value.padded_len() as u32);
                total += value.padded_len() as u64;
            }
        }
        if total == shape.raw_len as u64 { Ok(()) } else { Err(MISMATCH) }
    }

    /// Completes rows whose planes are in place. `bounds` has their starts, then the last's end.
    pub(super) fn fill(&self, shape: Shape, sections: &Sections, bounds: &[u32], rows: &mut [u8]) {
        for (&at, words) in self.word_fields.iter().zip(self.words.chunks_exact(shape.count)) {
            for (&start, &word) in bounds.iter().zip(words) {
                set_word(rows, start as usize + at, word);
            }
        }
        if self.references.is_empty() && sections.rests.len() == 0 {
            return;
        }
        let (texts, rests) = (sections.values.with_slack(), sections.rests.with_slack());
        let mut rest_start = 0;
        for (i, bounds) in bounds.windows(2).enumerate() {
            let len = (bounds[1] - bounds[0]) as usize;
            let row = &mut rows[bounds[0] as usize..][..len + SLACK];
            // Copies of a fixed size run over into the next row, which is mended afterwards.
            let next: [u8; SLACK] = *row.last_chunk().expect("the row has slack");
            // In 32 bits, so that the compiler can tell that no sum of offsets overflows.
            let mut cursor = shape.width as u32;
            let values = self.values.get(i..).unwrap_or_default().iter().step_by(shape.count);
            for (&value, &at) in values.zip(&self.references) {
                let word = u64::from(cursor) << 32 | value.len() as u64;
                set_word(row, at as usize, if value.code == 0 { 0 } else { word });
                put_padded(row, cursor as usize, texts, value);
                cursor += value.padded_len() as u32;
            }
            let cursor = cursor as usize;
            if sections.rests.len() > 0 {
                copy_with_slack(row, cursor, rests, rest_start, len - cursor);
                rest_start += len - cursor;
            }
            row[len..].copy_from_slice(&next);
        }
    }
}

/// Copies a value, and at least the zeros that pad it. Both sides need slack.
#[inline(always)]
fn put_padded(row: &mut [u8], at: usize, texts: &[u8], value: Value) {
    let (start, len) = (value.start as usize, value.len());
    if len < 8 {
        set_word(row, at, word_at(texts, start) & !(u64::MAX << (8 * len)));
    } else if len <= SLACK - 8 {
        let to = &mut row[at..at + SLACK];
        to.copy_from_slice(&texts[start..start + SLACK]);
        set_word(to, len, 0);
    } else {
        copy_long(&mut row[at..at + len], &texts[start..start + len]);
        set_word(row, at + len, 0);
    }
}
