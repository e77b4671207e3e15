//! Batches that a writer took only in part before time ran out.
//!
//! Their rest may come back in another array, joined to more records or cut into fewer. So a batch
//! is known by the record with which it must go on, and by how much of it is still owed.

use std::ops::Range;

use super::{Amount, total_length};

#[derive(Default)]
pub(super) struct Unfinished {
    /// The partition and length of the next record of each such batch.
    next: Vec<(u32, u32)>,
    /// At least this much has yet to come.
    owed: Amount,
}

impl Unfinished {
    /// Notes that the writer has just taken these records of a batch, and not its last `bytes_left`.
    pub(super) fn note(
        &mut self,
        lengths: &[u32],
        partitions: &[u32],
        taken: Range<usize>,
        bytes_left: usize,
    ) {
        if taken.is_empty() {
            return;
        }
        let record = |at: usize| (partitions[at], lengths[at]);
        if let Some(resumed) = self.next.iter().position(|&next| next == record(taken.start)) {
            self.next.swap_remove(resumed);
        }
        if taken.end < lengths.len() {
            self.next.push(record(taken.end));
        }
        let Amount { records, bytes } = self.owed;
        let paid = if bytes > 0 { total_length(&lengths[taken.clone()]) } else { 0 };
        // Not a sum, since what this call leaves may be part of what was owed before.
        self.owed = Amount {
            records: records.saturating_sub(taken.len()).max(lengths.len() - taken.end),
            bytes: bytes.saturating_sub(paid).max(bytes_left),
        };
    }

    pub(super) fn is_empty(&self) -> bool {
        self.next.is_empty() && self.owed.records == 0 && self.owed.bytes == 0
    }
}
