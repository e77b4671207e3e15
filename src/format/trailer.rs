//! The last bytes of an object or a pack, which lead back to the envelope that describes it.

use super::wire::{Parsed, Put};

/// The envelope's length, and the magic number.
const TRAILER_BYTES: usize = 8;

/// One kind of trailer.
pub struct Trailer {
    magic: [u8; 4],
    if_absent: &'static str,
}

impl Trailer {
    pub const OF_OBJECT: Self = Self { magic: *b"DVTL", if_absent: "it does not end in a footer" };
    pub const OF_PACK: Self = Self { magic: *b"DVTP", if_absent: "it does not end as a pack does" };

    /// The tail of an object: `envelope`, and then the trailer.
    pub fn behind(&self, mut envelope: Vec<u8>) -> Vec<u8> {
        envelope.fixed32(envelope.len() as u32);
        envelope.extend_from_slice(&self.magic);
        envelope
    }

    /// How long the tail is, by the last bytes of the object.
    pub fn tail_bytes(&self, end: &[u8]) -> Parsed<usize> {
        let rest = end.strip_suffix(&self.magic).ok_or(self.if_absent)?;
        let length = rest.last_chunk().ok_or("it is cut short")?;
        Ok(u32::from_le_bytes(*length) as usize + TRAILER_BYTES)
    }

    /// The envelope in the last bytes of an object, which must hold all of its tail.
    pub fn envelope<'a>(&self, end: &'a [u8]) -> Parsed<&'a [u8]> {
        let start = end.len().checked_sub(self.tail_bytes(end)?);
        Ok(&end[start.ok_or("its footer's length is wrong")?..end.len() - TRAILER_BYTES])
    }
}
