//! Reads the parts of a body in order, and never past its end.

use super::Decoded;

const CUT: &str = "the body ends early";

pub(super) struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub(super) fn take(&mut self, len: usize) -> Decoded<&'a [u8]> {
        self.0.split_off(..len).ok_or(CUT)
    }

    pub(super) fn byte(&mut self) -> Decoded<u8> {
        self.0.split_off_first().copied().ok_or(CUT)
    }

    /// At most four bytes, so under 2^28.
    pub(super) fn varint(&mut self) -> Decoded<usize> {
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

    pub(super) fn finish(self) -> Decoded<()> {
        if self.0.is_empty() { Ok(()) } else { Err("the body has bytes left over") }
    }
}
