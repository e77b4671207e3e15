//! The end of an object: who wrote it, and where its index is.

use super::envelope::Envelope;
use super::index::Directory;
use super::object::Object;
use super::shuffle::ShuffleKey;
use super::wire::{Input, Parsed, Put, ensure};
use crate::limits::KIB;

const ENVELOPE: Envelope = Envelope { magic: *b"DVFT", name: "footer" };
pub(crate) const TRAILER_MAGIC: [u8; 4] = *b"DVTL";
/// Reading this much of an object's end always gives its whole footer.
pub(crate) const MAX_FOOTER_BYTES: usize = 64 * KIB;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Footer {
    pub object: Object,
    pub partitions: u32,
    pub index: Directory,
}

impl Footer {
    /// The bytes that follow the index in the object.
    pub(crate) fn to_tail(&self) -> Vec<u8> {
        let mut bytes = ENVELOPE.seal(|out| self.write(out));
        bytes.fixed32(bytes.len() as u32);
        bytes.extend_from_slice(&TRAILER_MAGIC);
        bytes
    }

    /// Finds the footer in the last bytes of an object. The footer fixes the object's length, so
    /// a cut object never passes for a whole one, even if a record holds a copy of a footer.
    pub(crate) fn from_tail(tail: &[u8], object_length: u64) -> Parsed<Self> {
        let rest = tail.strip_suffix(&TRAILER_MAGIC).ok_or("it does not end in a footer")?;
        let (rest, length) = rest.split_last_chunk().ok_or("it is cut short")?;
        let length = u32::from_le_bytes(*length) as usize;
        let start = rest.len().checked_sub(length).ok_or("its footer's length is wrong")?;
        let footer = ENVELOPE.open(&rest[start..], Self::read)?;
        let expected_length = footer.index.end() + (tail.len() - start) as u64;
        ensure(object_length == expected_length, "its length is not the one in its footer")?;
        Ok(footer)
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        self.object.id.shuffle.write(out);
        self.object.write(out);
        out.varint(self.partitions);
        self.index.write(out);
        out.end_fields();
    }

    pub(crate) fn read(input: &mut Input<'_>) -> Parsed<Self> {
        let shuffle = ShuffleKey::read(input)?;
        let object = Object::read(&shuffle, input)?;
        let footer = Self { object, partitions: input.varint()?, index: Directory::read(input)? };
        input.no_fields()?;
        Ok(footer)
    }
}
