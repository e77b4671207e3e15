//! The decoded records that are waiting for the caller.

use std::sync::Arc;

use crate::base::error::{Error, MapAttempt, Result};
use crate::base::limits::{self, MAX_RECORD_BYTES};
use crate::codec::Decoder;
use crate::format::block::Header;
use crate::format::object::ObjectId;
use crate::format::wire::{Parsed, ensure};
use crate::memory::{Account, Charge};

/// Verified records of one partition from one map, back to back.
#[derive(Clone, Copy, Debug)]
pub struct Records<'a> {
    shuffle: u32,
    partition: u32,
    source: MapAttempt,
    data: &'a [u8],
    lengths: &'a [u32],
}

impl<'a> Records<'a> {
    /// The partition that they were written to.
    pub fn partition(&self) -> u32 {
        self.partition
    }

    /// The map attempt that wrote them.
    pub fn source(&self) -> MapAttempt {
        self.source
    }

    /// Makes an error name the output that they come from.
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.blaming(self.shuffle, self.source)
    }

    /// The bytes of all of them.
    pub fn data(&self) -> &'a [u8] {
        self.data
    }

    /// The length of each.
    pub fn lengths(&self) -> &'a [u32] {
        self.lengths
    }

    /// Each record's bytes.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
        let mut rest = self.data;
        self.lengths.iter().map(move |&length| {
            let record;
            (record, rest) = rest.split_at(length as usize);
            record
        })
    }
}

/// A copy of some [`Records`], which outlives its reader.
#[derive(Clone, Debug)]
pub struct OwnedRecords {
    shuffle: u32,
    partition: u32,
    source: MapAttempt,
    data: Vec<u8>,
    lengths: Vec<u32>,
}

impl OwnedRecords {
    /// A view of them.
    pub fn records(&self) -> Records<'_> {
        let Self { shuffle, partition, source, ref data, ref lengths } = *self;
        Records { shuffle, partition, source, data, lengths }
    }

    /// The bytes of all of them, and the length of each.
    pub fn into_parts(self) -> (Vec<u8>, Vec<u32>) {
        (self.data, self.lengths)
    }
}

impl From<Records<'_>> for OwnedRecords {
    fn from(Records { shuffle, partition, source, data, lengths }: Records<'_>) -> Self {
        Self { shuffle, partition, source, data: data.to_vec(), lengths: lengths.to_vec() }
    }
}

/// A record that is larger than a block.
struct Joined {
    bytes: Vec<u8>,
    /// Set once its last piece has come.
    length: Option<[u32; 1]>,
    charge: Charge,
}

pub(super) struct Decoded {
    account: Arc<Account>,
    decoder: Decoder,
    /// Of the latest block.
    header: Option<Header>,
    shuffle: u32,
    source: MapAttempt,
    /// Comes before the decoder's records.
    joined: Option<Joined>,
    records_left: usize,
    bytes_left: usize,
}

impl Decoded {
    pub(super) fn new(account: &Arc<Account>) -> Self {
        Self {
            account: account.clone(),
            decoder: Decoder::new(),
            header: None,
            shuffle: 0,
            source: MapAttempt { map: 0, attempt: 0 },
            joined: None,
            records_left: 0,
            bytes_left: 0,
        }
    }

    /// Whether the latest block ended in the middle of a record.
    pub(super) fn is_inside_record(&self) -> bool {
        self.header.is_some_and(|header| header.fragment)
    }

    /// Replaces the records, which must all be consumed, with a block's.
    pub(super) fn decode(&mut self, header: Header, body: &[u8], id: &ObjectId) -> Parsed<()> {
        if let Some(last) = self.header.filter(|last| last.fragment) {
            let follows = (last.writer_tag, last.partition, last.ordinal + 1)
                == (header.writer_tag, header.partition, header.ordinal);
            ensure(follows, "the rest of a large record is missing")?;
        }
        let (records, bytes) = (header.records as usize, header.record_bytes as usize);
        self.decoder.decode(header.encoding, body, records, bytes)?;
        (self.header, self.shuffle, self.source) = (Some(header), id.shuffle.id, id.output);
        (self.records_left, self.bytes_left) =
            (self.decoder.lengths().len(), self.decoder.data().len());
        Ok(())
    }

    /// After `decode`: moves the block's first record to the large one that it is a piece of.
    pub(super) fn join_pieces(&mut self) -> Result<()> {
        let is_fragment = self.is_inside_record();
        if self.joined.is_none() && !is_fragment {
            return Ok(());
        }
        let piece = &self.decoder.data()[..self.decoder.lengths()[0] as usize];
        let joined = self.joined.get_or_insert_with(|| Joined {
            bytes: Vec::new(),
            length: None,
            charge: Charge::new(&self.account, 0),
        });
        let length = joined.bytes.len() + piece.len();
        limits::check("bytes in a record", length, MAX_RECORD_BYTES)?;
        joined.bytes.try_reserve(piece.len()).map_err(|error| {
            Error::unavailable(format!("cannot hold a record of {length} bytes: {error}"))
        })?;
        joined.bytes.extend_from_slice(piece);
        joined.charge.set(length);
        joined.length = (!is_fragment).then_some([length as u32]);
        self.records_left -= 1;
        self.bytes_left -= piece.len();
        Ok(())
    }

    /// What the caller has not consumed. A large record comes alone.
    pub(super) fn records(&self) -> Records<'_> {
        let (data, lengths) = match &self.joined {
            Some(Joined { bytes, length: Some(length), .. }) => (&bytes[..], &length[..]),
            _ if self.records_left == 0 => (&[][..], &[][..]),
            _ => {
                let (data, lengths) = (self.decoder.data(), self.decoder.lengths());
                (
                    &data[data.len() - self.bytes_left..],
                    &lengths[lengths.len() - self.records_left..],
                )
            }
        };
        let partition = self.header.map_or(0, |header| header.partition);
        Records { shuffle: self.shuffle, partition, source: self.source, data, lengths }
    }

    pub(super) fn consume(&mut self, count: usize) {
        let Records { data, lengths, .. } = self.records();
        let bytes = if count == lengths.len() {
            data.len()
        } else {
            lengths[..count].iter().map(|&length| length as usize).sum()
        };
        if count > 0 && self.joined.take().is_none() {
            self.records_left -= count;
            self.bytes_left -= bytes;
        }
    }
}
