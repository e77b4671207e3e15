//! Turns a block's body back into its records.

use super::bits::{Numbers, set_bounds, sum};
use super::buffer::Buffer;
use super::fields::Sections;
use super::input::Input;
use super::kernels::GROUP;
use super::planes::Planes;
use super::section::Decompressor;
use super::tails::{FieldReader, Shape};
use super::{Decoded, PLANES, ROWS};
use crate::format::block::{COLUMNS, MAX_BLOCK_BYTES, MAX_BLOCK_RECORDS};

/// Holds one decoded block, and the scratch memory to decode the next.
pub struct Decoder {
    data: Buffer,
    lengths: Vec<u32>,
    decompressor: Decompressor,
    numbers: Numbers,
    sections: Sections,
    fields: FieldReader,
    planes: Planes,
    bounds: Vec<u32>,
}

impl Decoder {
    pub fn new() -> Self {
        let (data, lengths, decompressor, numbers, sections, fields, bounds) = Default::default();
        let planes = Planes::new();
        Self { data, lengths, decompressor, numbers, sections, fields, planes, bounds }
    }

    /// Decodes a body, which may be any bytes at all. After an error there are no records.
    pub fn decode(
        &mut self,
        encoding: u8,
        body: &[u8],
        records: usize,
        raw_len: usize,
    ) -> Result<(), &'static str> {
        let input = Input::new(body);
        let outcome = match encoding {
            COLUMNS => self.keep_whole(body),
            _ if !(1..=MAX_BLOCK_RECORDS).contains(&records) || raw_len > MAX_BLOCK_BYTES => {
                Err("the block's counts are outside the limits")
            }
            ROWS => self.decode_rows(input, records, raw_len),
            PLANES => self.decode_planes(input, records, raw_len),
            _ => Err("the block's encoding is unknown to this version"),
        };
        if outcome.is_err() {
            self.data.clear();
            self.lengths.clear();
        }
        outcome
    }

    /// The records, back to back.
    pub fn data(&self) -> &[u8] {
        self.data.contents()
    }

    pub fn lengths(&self) -> &[u32] {
        &self.lengths
    }

    /// The fixed width of the latest block of planes, if there has been one.
    pub(crate) fn latest_width(&self) -> Option<usize> {
        Input::new(self.sections.columns.contents()).varint().ok()
    }

    /// Columns are one record, which only the Arrow reader takes apart.
    fn keep_whole(&mut self, body: &[u8]) -> Decoded<()> {
        if body.len() > MAX_BLOCK_BYTES {
            return Err("a block of columns is too long");
        }
        self.data.clear();
        self.data.put(body);
        self.lengths.clear();
        self.lengths.push(body.len() as u32);
        Ok(())
    }

    fn decode_rows(&mut self, mut input: Input, count: usize, raw_len: usize) -> Decoded<()> {
        self.numbers.read(&mut input, count, &mut self.lengths)?;
        self.decompressor.read(&mut input, &mut self.data)?;
        if self.data.len() != raw_len || sum(&self.lengths) != raw_len as u64 {
            return Err("the lengths of the records do not add up");
        }
        input.finish()
    }

    fn decode_planes(&mut self, mut input: Input, count: usize, raw_len: usize) -> Decoded<()> {
        let Sections { columns, values, rests } = &mut self.sections;
        for section in [columns, values, rests] {
            self.decompressor.read(&mut input, section)?;
        }
        input.finish()?;

        let mut input = Input::new(self.sections.columns.contents());
        let width = input.varint()?;
        if !(1..=raw_len / count).contains(&width) {
            return Err("the fixed part does not fit the records");
        }
        let shape = Shape { count, raw_len, width };
        self.fields.read(&mut input, shape, &self.sections, &mut self.lengths)?;

        // The kernels take whole groups: the rows that pad the last one land after the data.
        let padded = count.next_multiple_of(GROUP);
        set_bounds(&self.lengths, &mut self.bounds);
        self.bounds.resize(padded + 1, raw_len as u32);
        self.data.clear();
        let rows = self.data.spare(raw_len + width);
        self.planes.read(&mut input, width, &self.bounds[..padded], count, rows)?;
        self.fields.fill(shape, &self.sections, &self.bounds[..=count], rows);
        self.data.advance(raw_len);
        input.finish()
    }
}
