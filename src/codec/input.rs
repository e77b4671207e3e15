//! Reads the parts of a body in order, and never past its end.

use super::Decoded;

const CUT: &str = "the body ends early";

pub struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn take(&mut self, len: usize) -> Decoded<&'a [u8]> {
        self.0.split_off(..len).ok_or(CUT)
    }

    pub fn byte(&mut self) -> Decoded<u8> {
        self.0.split_off_first().copied().ok_or(CUT)
    }

    /// At most four bytes, so under 2^28.
    pub fn varint(&mut self) -> Decoded<usize> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.byte()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err("a varint has more than four bytes")
    }

    pub fn finish(self) -> Decoded<()> {
        if self.0.is_empty() { Ok(()) } else { Err("the body has bytes left over") }
    }
}
