//! The end of an object: who wrote it, and where its index is.

use super::envelope::Envelope;
use super::index::Directory;
use super::object::Object;
use super::shuffle::ShuffleKey;
use super::trailer::Trailer;
use super::wire::{Input, Parsed, Put, ensure};
use crate::base::limits::KIB;

const ENVELOPE: Envelope = Envelope { magic: *b"DVFT", name: "footer" };
const SIGNATURE_FIELD: u32 = 1;
/// Reading this much of an object's end always gives its whole footer.
pub const MAX_FOOTER_BYTES: usize = 64 * KIB;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footer {
    pub object: Object,
    pub partitions: u32,
    pub index: Directory,
    /// Of `signed_bytes`. Present if and only if the object is signed.
    pub signature: Option<[u8; 32]>,
}

impl Footer {
    /// The bytes that follow the index in the object.
    pub fn to_tail(&self) -> Vec<u8> {
        Trailer::OF_OBJECT.behind(ENVELOPE.seal(|out| self.write(out)))
    }

    /// Finds the footer in the last bytes of an object. The footer fixes the object's length, so
    /// a cut object never passes for a whole one, even if a record holds a copy of a footer.
    pub fn from_tail(tail: &[u8], object_length: u64) -> Parsed<Self> {
        let footer = ENVELOPE.open(Trailer::OF_OBJECT.envelope(tail)?, Self::read)?;
        let expected_length = footer.index.end() + Trailer::OF_OBJECT.tail_bytes(tail)? as u64;
        ensure(object_length == expected_length, "its length is not the one in its footer")?;
        Ok(footer)
    }

    /// All that it says, but for the signature.
    pub fn signed_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_before_fields(&mut bytes);
        bytes
    }

    fn write_before_fields(&self, out: &mut Vec<u8>) {
        self.object.id.shuffle.write(out);
        self.object.write(out);
        out.varint(self.partitions);
        self.index.write(out);
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_before_fields(out);
        if let Some(signature) = &self.signature {
            out.field(SIGNATURE_FIELD, signature);
        }
        out.end_fields();
    }

    pub fn read(input: &mut Input<'_>) -> Parsed<Self> {
        let shuffle = ShuffleKey::read(input)?;
        let (object, partitions) = (Object::read(&shuffle, input)?, input.varint()?);
        let (index, mut signature) = (Directory::read(input, object.is_signed())?, None);
        input.fields(|tag, mut value| {
            if tag == SIGNATURE_FIELD {
                signature = Some(value.array()?);
            }
            Ok(tag == SIGNATURE_FIELD)
        })?;
        ensure(signature.is_some() == object.is_signed(), "its signature is missing or needless")?;
        Ok(Self { object, partitions, index, signature })
    }
}
