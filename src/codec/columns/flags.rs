//! A bit for each row, as Arrow keeps booleans and nulls.

use super::{Aligned, StreamReader, StreamWriter};
use crate::codec::Decoded;
use crate::codec::bits::pack;
use crate::codec::buffer::Buffer;
use crate::codec::input::Input;

impl StreamWriter {
    /// `flags` has a byte of 0 or 1 for each row.
    pub fn flags(&mut self, flags: &Buffer) {
        let stream = self.advance();
        self.dense.clear();
        pack(flags.with_slack(), flags.len(), 0, 1, &mut self.dense);
        self.tools.choose_text(&mut self.streams[stream], self.dense.padded(), &mut self.out);
    }

    /// Says whether any row is null, and if so, which are not. `valid` may be empty if none is.
    pub fn validity(&mut self, valid: &Buffer) -> bool {
        let has_nulls = valid.contents().contains(&0);
        self.byte(has_nulls.into());
        if has_nulls {
            self.flags(valid);
        } else {
            self.advance();
        }
        has_nulls
    }
}

impl StreamReader {
    pub fn flags(&mut self, input: &mut Input, rows: usize) -> Decoded<Aligned> {
        let mut bits = Aligned::zeros(rows.div_ceil(8));
        self.text(input, bits.len, bits.with_slack())?;
        Ok(bits)
    }

    pub fn validity(&mut self, input: &mut Input, rows: usize) -> Decoded<Option<Aligned>> {
        match input.byte()? {
            0 => Ok(None),
            1 => self.flags(input, rows).map(Some),
            _ => Err("a column's nulls have an unknown form"),
        }
    }
}
