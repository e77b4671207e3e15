//! Many records in the caller's buffers.

use rapidhash::v3::{RapidSecrets, rapidhash_v3_nano_inline};

use crate::base::error::{Error, Result};
use crate::base::limits::{self, MAX_RECORD_BYTES};

/// Records that lie back to back, each with its length and partition.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub(super) data: &'a [u8],
    pub(super) lengths: &'a [u32],
    pub(super) partitions: &'a [u32],
}

impl<'a> Batch<'a> {
    /// There must be one partition for each length, and the lengths must add up to the data's.
    pub fn new(data: &'a [u8], lengths: &'a [u32], partitions: &'a [u32]) -> Result<Self> {
        if lengths.len() != partitions.len() {
            let (lengths, partitions) = (lengths.len(), partitions.len());
            let message = format!("a batch has {lengths} lengths but {partitions} partitions");
            return Err(Error::invalid(message));
        }
        let total: u64 = lengths.iter().map(|&length| u64::from(length)).sum();
        if total != data.len() as u64 {
            let bytes = data.len();
            let message = format!("a batch's lengths add up to {total}, but it has {bytes} bytes");
            return Err(Error::invalid(message));
        }
        if data.len() > MAX_RECORD_BYTES {
            lengths.iter().try_for_each(|&length| check_record_length(length as usize))?;
        }
        Ok(Self { data, lengths, partitions })
    }

    /// How many records it has.
    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    /// Whether it has no records.
    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    /// Removes and returns the first `records` records, which are `bytes` long.
    pub(super) fn split_front(&mut self, records: usize, bytes: usize) -> Self {
        let (data, lengths, partitions);
        (data, self.data) = self.data.split_at(bytes);
        (lengths, self.lengths) = self.lengths.split_at(records);
        (partitions, self.partitions) = self.partitions.split_at(records);
        Self { data, lengths, partitions }
    }

    /// A sum, so that it is the same in any order, of hashes that depend on the partition.
    /// Spark asks for it on every row, and at 200 bytes this hash takes half the work of XXH3.
    pub(super) fn content_hash(&self) -> u64 {
        let mut rest = self.data;
        self.lengths.iter().zip(self.partitions).fold(0, |sum: u64, (&length, &partition)| {
            let record;
            (record, rest) = rest.split_at(length as usize);
            let seed = RapidSecrets::seed_cpp(partition.into());
            sum.wrapping_add(rapidhash_v3_nano_inline::<true, false>(record, &seed))
        })
    }
}

pub(super) fn check_record_length(length: usize) -> Result<()> {
    limits::check("bytes in a record", length, MAX_RECORD_BYTES)
}
