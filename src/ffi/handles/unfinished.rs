//! Batches that a writer took only in part before time ran out.
//!
//! Their rest may come back in another array, joined to more records or cut into fewer. So a batch
//! is known by the record with which it must go on.

use std::ops::Range;

/// The partition and length of the next record of each such batch.
#[derive(Default)]
pub(super) struct Unfinished(Vec<(u32, u32)>);

impl Unfinished {
    /// Notes that the writer has just taken these records of a batch.
    pub(super) fn note(&mut self, lengths: &[u32], partitions: &[u32], taken: Range<usize>) {
        if taken.is_empty() {
            return;
        }
        let record = |at: usize| (partitions[at], lengths[at]);
        if let Some(resumed) = self.0.iter().position(|&next| next == record(taken.start)) {
            self.0.swap_remove(resumed);
        }
        if taken.end < lengths.len() {
            self.0.push(record(taken.end));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
