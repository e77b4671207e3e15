//! What one client asks of another's copies. Only processes of one application exchange it.

use super::envelope::Envelope;
use super::wire::Put;
use crate::base::error::Result;
use crate::base::limits::{self, MIB};

const ENVELOPE: Envelope = Envelope { magic: *b"DVRQ", name: "request for copies" };
/// It is more than any extent.
pub const MAX_ASKED_BYTES: usize = 4 * MIB;

/// The reply has the bytes of each range that was found, and then a 1 or a 0 for each range.
pub struct Asked {
    pub key: String,
    pub offset: u64,
    pub length: usize,
}

pub fn write_request<'a>(ranges: impl ExactSizeIterator<Item = (&'a str, u64, usize)>) -> Vec<u8> {
    ENVELOPE.seal(|out| {
        out.count(ranges.len());
        for (key, offset, length) in ranges {
            out.string(key.as_bytes());
            out.varint(offset);
            out.count(length);
        }
    })
}

pub fn read_request(bytes: &[u8]) -> Result<Vec<Asked>> {
    let ranges = ENVELOPE.open_argument(bytes, |input| {
        input.list(|input| {
            let key = str::from_utf8(input.string()?).map_err(|_| "a key is not UTF-8")?.into();
            Ok(Asked { key, offset: input.varint::<i64>()? as u64, length: input.varint()? })
        })
    })?;
    let total = ranges.iter().fold(0, |total: usize, range| total.saturating_add(range.length));
    limits::check("bytes of copies in one request", total, MAX_ASKED_BYTES)?;
    Ok(ranges)
}
