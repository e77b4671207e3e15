//! Takes out the 8-byte fields that byte planes would serve badly; `tails` puts them back.
//!
//! A *reference* holds the offset and length of a value in the record's tail. Its values become a
//! column, which leaves offsets, padding and record lengths to be worked out again. Any other
//! wide field may have few distinct words. Both are found by looking, so any bytes are safe.

use super::bits::Numbers;
use super::buffer::{Buffer, copy_with_slack, word_at};
use super::dictionary::Dictionary;
use super::planes::Ranges;

pub(super) const END: usize = 0;
pub(super) const LISTED_VALUES: usize = 1;
pub(super) const INDEXED_VALUES: usize = 2;
pub(super) const INDEXED_WORDS: usize = 3;

/// A field whose planes take no more bits than this is not worth a dictionary.
const NARROW_BITS: u64 = 24;
/// `long_key` holds the whole of a value up to this length.
const KEY_BYTES: usize = 24;
/// The padding in a value's last word, by its length modulo 8.
const PADDING: [u64; 8] = [0, !0 << 8, !0 << 16, !0 << 24, !0 << 32, !0 << 40, !0 << 48, !0 << 56];

/// What a reference refers to.
#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    pub(super) start: u32,
    /// The length plus one, or zero where the field is zero.
    pub(super) code: u32,
}

impl Value {
    pub(super) fn len(self) -> usize {
        self.code.saturating_sub(1) as usize
    }

    pub(super) fn padded_len(self) -> usize {
        (self.code as usize + 6) & !7
    }
}

/// Records back to back, with slack.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub(super) bytes: &'a [u8],
    /// Where each record starts, and then where the last ends.
    pub(super) bounds: &'a [u32],
    pub(super) width: usize,
}

impl Rows<'_> {
    fn starts(&self) -> &[u32] {
        &self.bounds[..self.bounds.len() - 1]
    }

    fn ends(&self) -> &[u32] {
        &self.bounds[1..]
    }
}

/// The sections of a block in the planes layout, before compression.
#[derive(Default)]
pub(super) struct Sections {
    pub(super) columns: Buffer,
    pub(super) values: Buffer,
    pub(super) rests: Buffer,
}

pub(super) struct FieldWriter {
    /// For each row, the start of what no reference has claimed yet.
    cursors: Vec<u32>,
    values: Vec<Value>,
    lengths: Vec<u32>,
    dictionary: Dictionary,
    numbers: Numbers,
}

impl FieldWriter {
    pub(super) fn new() -> Self {
        let (cursors, values, lengths, numbers) = Default::default();
        Self { cursors, values, lengths, dictionary: Dictionary::new(), numbers }
    }

    /// Writes the special fields and the rest of the tails, and omits those fields from `ranges`.
    pub(super) fn write(&mut self, rows: Rows, ranges: &mut Ranges, out: &mut Sections) {
        let count = rows.starts().len();
        let mut unclaimed = rows.bounds[count] as usize - count * rows.width;
        self.cursors.clear();
        if unclaimed > 0 {
            self.cursors.extend(rows.starts().iter().map(|start| start + rows.width as u32));
        }
        let mut next_field = 0;
        for field in 0..rows.width / 8 {
            let at = 8 * field;
            let tag = (field - next_field) << 2;
            let (bases, bits) = ranges.word(at);
            let has_offsets = (bases | bits) >> 32 != 0;
            if unclaimed > 0 && has_offsets && self.follow_references(rows, at) {
                let claimed = self.claim_values();
                self.write_values(rows.bytes, tag, claimed, out);
                unclaimed -= claimed;
            } else if !(byte_sum(bits) > NARROW_BITS && self.write_words(rows, at, tag, out)) {
                continue;
            }
            ranges.omit_word(at);
            next_field = field + 1;
        }
        out.columns.put_varint(END);
        self.write_rests(rows, unclaimed, out);
    }

    /// Fills `values` if in every row the field is zero, or refers to zero-padded bytes at the cursor.
    #[inline(never)]
    fn follow_references(&mut self, rows: Rows, at: usize) -> bool {
        self.values.resize(self.cursors.len(), Value::default());
        let (bounds, fields) = (rows.starts().iter().zip(rows.ends()), &rows.bytes[at..]);
        for ((value, &cursor), (&start, &end)) in
            self.values.iter_mut().zip(&self.cursors).zip(bounds)
        {
            let word = word_at(fields, start as usize);
            let (offset, len) = (word >> 32, word & 0xffff_ffff);
            let padded = (len + 7) & !7;
            let misplaced = offset != u64::from(cursor - start) && word != 0;
            if misplaced || (padded > u64::from(end - cursor)) {
                return false;
            }
            // With no padding this looks at no bits, so the word before an empty value will do.
            let last = word_at(rows.bytes, (cursor + padded as u32 - 8) as usize);
            if last & PADDING[len as usize % 8] != 0 {
                return false;
            }
            *value = Value { start: cursor, code: len as u32 + u32::from(word != 0) };
        }
        true
    }

    /// Moves the cursors past `values`, and returns by how much in all.
    fn claim_values(&mut self) -> usize {
        let mut claimed = 0;
        for (cursor, value) in self.cursors.iter_mut().zip(&self.values) {
            *cursor += value.padded_len() as u32;
            claimed += value.padded_len() as u32;
        }
        claimed as usize
    }

    fn write_values(&mut self, bytes: &[u8], tag: usize, claimed: usize, out: &mut Sections) {
        let values = self.values.as_slice();
        let whole = |row: usize| &bytes[values[row].start as usize..][..values[row].len()];
        let short = values.iter().fold(true, |all, value| all & (value.code <= 8 + 1));
        let short_keys = values.iter().map(|&value| short_key(bytes, value));
        let long_keys = values.iter().map(|&value| long_key(bytes, value));
        let confirm = |a, b: usize| values[b].len() <= KEY_BYTES || whole(a) == whole(b);
        let indexed = if short {
            self.dictionary.build(short_keys, |_, _| true)
        } else {
            self.dictionary.build(long_keys, confirm)
        };
        if indexed {
            out.columns.put_varint(tag | INDEXED_VALUES);
            self.dictionary.write_indexes(&mut out.columns);
            let first_rows = self.dictionary.first_rows();
            for (entry, &row) in first_rows.iter().enumerate() {
                self.values[entry] = self.values[row as usize];
            }
            self.write_first_values(first_rows.len(), bytes, claimed, out);
        } else {
            out.columns.put_varint(tag | LISTED_VALUES);
            self.write_first_values(values.len(), bytes, claimed, out);
        }
    }

    fn write_first_values(&mut self, count: usize, bytes: &[u8], most: usize, out: &mut Sections) {
        let values = &self.values[..count];
        self.lengths.clear();
        self.lengths.extend(values.iter().map(|value| value.code));
        self.numbers.write(&self.lengths, &mut out.columns);
        let room = out.values.spare(most);
        let mut len = 0;
        for value in values {
            copy_with_slack(room, len, bytes, value.start as usize, value.len());
            len += value.len();
        }
        out.values.advance(len);
    }

    fn write_words(&mut self, rows: Rows, at: usize, tag: usize, out: &mut Sections) -> bool {
        let word = |start: u32| word_at(rows.bytes, start as usize + at);
        let keys = rows.starts().iter().map(|&start| [word(start)]);
        if !self.dictionary.build(keys, |_, _| true) {
            return false;
        }
        out.columns.put_varint(tag | INDEXED_WORDS);
        self.dictionary.write_indexes(&mut out.columns);
        for &row in self.dictionary.first_rows() {
            out.columns.put(&word(rows.bounds[row as usize]).to_le_bytes());
        }
        true
    }

    fn write_rests(&mut self, rows: Rows, unclaimed: usize, out: &mut Sections) {
        self.lengths.clear();
        if unclaimed > 0 {
            let lengths = rows.ends().iter().zip(&self.cursors).map(|(end, cursor)| end - cursor);
            self.lengths.extend(lengths);
            let room = out.rests.append(unclaimed);
            let mut at = 0;
            for (&cursor, &len) in self.cursors.iter().zip(&self.lengths) {
                copy_with_slack(room, at, rows.bytes, cursor as usize, len as usize);
                at += len as usize;
            }
        }
        // An empty list is written just as a list of zeros is.
        self.numbers.write(&self.lengths, &mut out.columns);
    }
}

/// The whole of a value of up to one word.
#[inline(always)]
fn short_key(bytes: &[u8], value: Value) -> [u64; 2] {
    let word = word_at(bytes, value.start as usize);
    [if value.code > 1 { word } else { 0 }, value.code.into()]
}

/// The first, second and last words of a padded value, found without a branch on its length.
#[inline(always)]
fn long_key(bytes: &[u8], value: Value) -> [u64; 4] {
    if value.code <= 1 {
        return [0, 0, 0, value.code.into()];
    }
    let last = (value.code as usize - 2) & !7;
    let words = &bytes[value.start as usize..][..last + 8];
    [word_at(words, 0), word_at(words, last.min(8)), word_at(words, last), value.code.into()]
}

/// The sum must be under 256.
fn byte_sum(word: u64) -> u64 {
    word.wrapping_mul(0x0101_0101_0101_0101) >> 56
}
