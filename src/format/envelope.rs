//! The magic number, version and checksum around each structure that travels alone.

use super::wire::{Input, Malformed, Parsed, Put, ensure};
use crate::base::crc;
use crate::base::error::{Error, Result};
use crate::base::limits::{self, MAX_MESSAGE_BYTES};

const VERSION: u8 = 1;

/// One kind of enveloped structure.
pub struct Envelope {
    pub magic: [u8; 4],
    pub name: &'static str,
}

impl Envelope {
    pub fn seal(&self, write_body: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(256);
        bytes.extend_from_slice(&self.magic);
        bytes.push(VERSION);
        write_body(&mut bytes);
        bytes.fixed32(crc::of(&bytes));
        bytes
    }

    pub fn open<T>(
        &self,
        bytes: &[u8],
        read_body: impl FnOnce(&mut Input<'_>) -> Parsed<T>,
    ) -> Parsed<T> {
        let (checked, checksum) = bytes.split_last_chunk().ok_or("it is cut short")?;
        let mut input = Input(checked);
        ensure(input.array()? == self.magic, "it has the wrong magic number")?;
        let intact = crc::of(checked) == u32::from_le_bytes(*checksum);
        ensure(intact, "its checksum does not match")?;
        let version = input.byte()?;
        if version != VERSION {
            let reason = format!("it has format version {version}; this release reads {VERSION}");
            return Err(Malformed(reason.into()));
        }
        let value = read_body(&mut input)?;
        ensure(input.is_empty(), "it has bytes left over")?;
        Ok(value)
    }

    /// Opens bytes that a caller passed in.
    pub fn open_argument<T>(
        &self,
        bytes: &[u8],
        read_body: impl FnOnce(&mut Input<'_>) -> Parsed<T>,
    ) -> Result<T> {
        limits::check("bytes", bytes.len(), MAX_MESSAGE_BYTES)
            .map_err(|error| error.context(self.name))?;
        self.open(bytes, read_body)
            .map_err(|reason| Error::invalid(format!("not a valid {}: {reason}", self.name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_version_is_refused_by_number() {
        let envelope = Envelope { magic: *b"TEST", name: "test" };
        let mut bytes = b"TEST\x02".to_vec();
        bytes.fixed32(crc::of(&bytes));
        let error = envelope.open_argument(&bytes, |_| Ok(())).unwrap_err();
        assert!(error.to_string().contains("format version 2"), "{error}");
    }
}
