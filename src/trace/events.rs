//! What happened to a writer or a reader, one event at a time.

use xxhash_rust::xxh3::xxh3_64;

use crate::base::error::MapAttempt;
use crate::base::limits::MAX_PARTITIONS;
use crate::format::block::{Columns, Header, MAX_BLOCK_BYTES, MAX_BLOCK_RECORDS};
use crate::format::wire::{Input, Parsed, Put, ensure};

const BATCH: u8 = 1;
const ATTACHMENT: u8 = 3;
const COMMIT: u8 = 5;
const PLAN: u8 = 7;
const BLOCK: u8 = 9;
const DELIVERY: u8 = 11;
const COLUMNS: u8 = 13;

#[derive(Clone, Debug, PartialEq)]
pub enum Event<'a> {
    /// Records that a writer took.
    Batch { partitions: Vec<u32>, lengths: Vec<u32>, data: &'a [u8] },
    /// An Arrow batch that a writer took.
    Columns(Columns<'a>),
    /// A writer's Arrow schema.
    Attachment(&'a [u8]),
    /// What a writer's output holds: partitions, each with its records and their bytes.
    Commit(Vec<(u32, u64, u64)>),
    /// One of a reader's plans, as bytes.
    Plan(&'a [u8]),
    /// A block that a reader has verified and decrypted, and is about to decode.
    Block { source: MapAttempt, header: Header, body: &'a [u8] },
    /// The next records that a reader handed out. They end in the latest block.
    Delivery(Digest),
}

impl<'a> Event<'a> {
    /// The event's bytes in two pieces, so that its bulk need not be copied.
    pub fn encode(&self, micros: u64) -> (Vec<u8>, &'a [u8]) {
        let mut head = Vec::new();
        let (kind, bulk): (u8, &[u8]) = match self {
            Self::Batch { partitions, lengths, data } => {
                head.count(lengths.len());
                partitions.iter().chain(lengths).for_each(|&number| head.varint(number));
                (BATCH, data)
            }
            Self::Columns(Columns { partition, rows, decoded_bytes, record }) => {
                [partition, rows, decoded_bytes].into_iter().for_each(|&n| head.varint(n));
                (COLUMNS, record)
            }
            Self::Attachment(bytes) => (ATTACHMENT, bytes),
            Self::Commit(sizes) => {
                head.count(sizes.len());
                for &(partition, records, bytes) in sizes {
                    [partition.into(), records, bytes].into_iter().for_each(|n| head.varint(n));
                }
                (COMMIT, &[])
            }
            Self::Plan(bytes) => (PLAN, bytes),
            Self::Block { source, header, body } => {
                head.varint(source.map);
                head.varint(source.attempt);
                head.fixed32(header.writer_tag);
                head.extend([header.encoding, header.fragment.into()]);
                for number in [header.partition, header.ordinal, header.records] {
                    head.varint(number);
                }
                head.varint(header.record_bytes);
                (BLOCK, body)
            }
            Self::Delivery(Digest { records, hash }) => {
                head.varint(*records);
                head.fixed64(*hash);
                (DELIVERY, &[])
            }
        };
        let mut bytes = vec![kind];
        bytes.varint(micros);
        bytes.count(head.len() + bulk.len());
        bytes.extend(head);
        (bytes, bulk)
    }

    /// The kind, time and value of the event at the front of `input`, if all of it is there.
    pub fn split(input: &mut Input<'a>) -> Option<(u8, u64, &'a [u8])> {
        Some((input.byte().ok()?, input.varint().ok()?, input.string().ok()?))
    }

    /// As with fields, an unknown even kind is skipped, and an unknown odd one is refused.
    pub fn parse(kind: u8, value: &'a [u8]) -> Parsed<Option<Self>> {
        let mut input = Input(value);
        Ok(Some(match kind {
            BATCH => {
                let partitions = input.list(Input::varint)?;
                let lengths: Parsed<Vec<u32>> = partitions.iter().map(|_| input.varint()).collect();
                let lengths = lengths?;
                let total: u64 = lengths.iter().copied().map(u64::from).sum();
                ensure(total == input.0.len() as u64, "a batch's lengths do not add up")?;
                Self::Batch { partitions, lengths, data: input.0 }
            }
            COLUMNS => {
                let (partition, rows) = (input.varint()?, input.varint()?);
                let in_range = (1..=MAX_BLOCK_RECORDS).contains(&(rows as usize));
                ensure(in_range, "a batch's rows are out of range")?;
                let decoded_bytes = input.varint()?;
                Self::Columns(Columns { partition, rows, decoded_bytes, record: input.0 })
            }
            ATTACHMENT => Self::Attachment(value),
            COMMIT => Self::Commit(
                input.list(|input| Ok((input.varint()?, input.varint()?, input.varint()?)))?,
            ),
            PLAN => Self::Plan(value),
            BLOCK => {
                let source = MapAttempt { map: input.varint()?, attempt: input.varint()? };
                Self::Block { source, header: read_header(&mut input)?, body: input.0 }
            }
            DELIVERY => {
                let records: u32 = input.varint()?;
                Self::Delivery(Digest { records: records.into(), hash: input.fixed64()? })
            }
            _ if kind.is_multiple_of(2) => return Ok(None),
            _ => return Err("an event needs a newer release of Dovetail".into()),
        }))
    }
}

fn read_header(input: &mut Input<'_>) -> Parsed<Header> {
    let header = Header {
        writer_tag: input.fixed32()?,
        encoding: input.byte()?,
        fragment: input.byte()? != 0,
        partition: input.varint()?,
        ordinal: input.varint()?,
        records: input.varint()?,
        record_bytes: input.varint()?,
        encrypted: false,
        body_bytes: input.0.len() as u32,
    };
    let in_range = header.partition < MAX_PARTITIONS
        && header.is_in_range()
        && input.0.len() <= 2 * MAX_BLOCK_BYTES;
    ensure(in_range, "a block's counts are out of range")?;
    Ok(header)
}

/// Stands for some records in their order, however they were batched or encoded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    pub records: u64,
    hash: u64,
}

impl Digest {
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

    pub fn add(&mut self, record: &[u8]) {
        self.records += 1;
        self.hash = self.hash.wrapping_mul(Self::BASE).wrapping_add(xxh3_64(record));
    }

    /// The same as adding each of the records of `next`, of which there are at most a block's.
    pub fn append(&mut self, next: Self) {
        let shift = Self::BASE.wrapping_pow(next.records as u32);
        self.records += next.records;
        self.hash = self.hash.wrapping_mul(shift).wrapping_add(next.hash);
    }
}

#[cfg(test)]
mod tests {
    use super::Digest;

    fn digest(records: &[&str]) -> Digest {
        let mut digest = Digest::default();
        records.iter().for_each(|record| digest.add(record.as_bytes()));
        digest
    }

    #[test]
    fn a_digest_sees_order_and_boundaries_but_not_batches() {
        let (whole, mut joined) = (digest(&["a", "b", "", "cd"]), digest(&["a"]));
        joined.append(digest(&["b", "", "cd"]));
        assert_eq!(joined, whole);
        assert_ne!(digest(&["b", "a", "", "cd"]), whole);
        assert_ne!(digest(&["a", "b", "c", "d"]), whole);
    }
}
