//! The header in front of each block. It holds no offset, so blocks move without being decoded.

use super::wire::{Input, Parsed, Put, ensure};
use crate::base::crc;
use crate::base::limits::MIB;

/// The most record bytes in a block. Larger records are cut into fragments.
pub const MAX_BLOCK_BYTES: usize = MIB;
pub const MAX_BLOCK_RECORDS: usize = 1 << 16;

/// The encoding of a block whose body is one record of Arrow columns. Its header counts their rows
/// in place of records, and their decoded bytes, which have no limit.
pub const COLUMNS: u8 = 2;

const CHECKSUM_BYTES: usize = 4;
const ENCODING_MASK: u8 = 0x3f;
const ENCRYPTED: u8 = 0x40;
const FRAGMENT: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The body's layout and codec.
    pub encoding: u8,
    pub encrypted: bool,
    /// The body's one record is only the start of the next block's first record.
    pub fragment: bool,
    pub writer_tag: u32,
    pub partition: u32,
    /// Counts this writer's blocks in this partition, from 0.
    pub ordinal: u32,
    pub records: u32,
    pub record_bytes: u32,
    /// Includes the cipher's tag.
    pub body_bytes: u32,
}

/// One Arrow batch of one partition, encoded as a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Columns<'a> {
    pub partition: u32,
    /// From 1 to 65,536.
    pub rows: u32,
    pub decoded_bytes: u32,
    pub record: &'a [u8],
}

/// A block whose checksum has been verified.
pub struct Block<'a> {
    pub header: Header,
    /// The header without its checksum: what the cipher authenticates.
    pub header_bytes: &'a [u8],
    pub body: &'a mut [u8],
}

impl Header {
    /// How many records end in this block.
    pub fn finished_records(&self) -> u32 {
        if self.fragment { 0 } else { self.records }
    }

    pub fn is_in_range(&self) -> bool {
        let most_records = if self.fragment { 1 } else { MAX_BLOCK_RECORDS };
        (1..=most_records).contains(&(self.records as usize))
            && (self.record_bytes as usize <= MAX_BLOCK_BYTES || self.encoding == COLUMNS)
    }

    /// Writes all of the header but the checksum that goes before it.
    pub fn write(&self, out: &mut Vec<u8>) {
        let encrypted = if self.encrypted { ENCRYPTED } else { 0 };
        let fragment = if self.fragment { FRAGMENT } else { 0 };
        out.push(self.encoding | encrypted | fragment);
        out.fixed32(self.writer_tag);
        for value in [self.partition, self.ordinal, self.records, self.record_bytes] {
            out.varint(value);
        }
        out.varint(self.body_bytes);
    }

    fn read(input: &mut Input<'_>) -> Parsed<Self> {
        let flags = input.byte()?;
        Ok(Self {
            encoding: flags & ENCODING_MASK,
            encrypted: flags & ENCRYPTED != 0,
            fragment: flags & FRAGMENT != 0,
            writer_tag: input.fixed32()?,
            partition: input.varint()?,
            ordinal: input.varint()?,
            records: input.varint()?,
            record_bytes: input.varint()?,
            body_bytes: input.varint()?,
        })
    }
}

/// The first bytes of a block, given all the pieces that follow them.
pub fn checksum(pieces: &[&[u8]]) -> [u8; CHECKSUM_BYTES] {
    let Some((first, rest)) = pieces.split_first() else { return [0; CHECKSUM_BYTES] };
    let rest = rest.iter().filter(|piece| !piece.is_empty());
    rest.fold(crc::of(first), |sum, piece| crc::append(sum, piece)).to_le_bytes()
}

/// The length that the block at the front of `bytes` claims, if its header is there. Unverified.
pub fn stated_length(bytes: &[u8]) -> Option<usize> {
    let mut input = Input(bytes.get(CHECKSUM_BYTES..)?);
    let header = Header::read(&mut input).ok()?;
    Some(bytes.len() - input.0.len() + header.body_bytes as usize)
}

impl<'a> Block<'a> {
    /// Verifies the block at the front of `bytes`.
    pub fn open(bytes: &'a mut [u8]) -> Parsed<Self> {
        let mut input = Input(bytes);
        let stated_checksum = input.array()?;
        let header = Header::read(&mut input)?;
        let body_start = bytes.len() - input.0.len();
        let end = body_start + input.take(header.body_bytes as usize)?.len();
        let checked = &mut bytes[CHECKSUM_BYTES..end];
        ensure(checksum(&[checked]) == stated_checksum, "its checksum does not match")?;
        ensure(header.is_in_range(), "its counts are out of range")?;
        let (header_bytes, body) = checked.split_at_mut(body_start - CHECKSUM_BYTES);
        Ok(Self { header, header_bytes, body })
    }

    /// The whole block's stored length.
    pub fn len(&self) -> usize {
        CHECKSUM_BYTES + self.header_bytes.len() + self.body.len()
    }
}
