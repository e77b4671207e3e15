//! Tells when a client's readers are working through an object and wanting about half of it or more.

use std::ops::Range;

/// Fewer reads may be neighbours by chance.
const LEAST_READS: u64 = 4;

/// The reads of one object that lie close together, in whatever order they came.
pub(super) struct Streak {
    range: Range<u64>,
    reads: u64,
    wanted_bytes: u64,
}

impl Streak {
    pub(super) fn new(read: Range<u64>) -> Self {
        Self { reads: 1, wanted_bytes: read.end - read.start, range: read }
    }

    pub(super) fn end(&self) -> u64 {
        self.range.end
    }

    /// Whether the read goes on with the streak. One more than `reach` from the front starts anew.
    pub(super) fn add(&mut self, read: Range<u64>, reach: u64) -> bool {
        if read.start.abs_diff(self.range.end) > reach {
            *self = Self::new(read);
            return false;
        }
        self.reads += 1;
        self.wanted_bytes += read.end - read.start;
        self.range = self.range.start.min(read.start)..self.range.end.max(read.end);
        true
    }

    /// How far it pays to read ahead. If the streak ends now, no more is in vain than was wanted.
    pub(super) fn read_ahead(&self) -> u64 {
        let is_dense = 9 * self.wanted_bytes >= 4 * (self.range.end - self.range.start);
        if is_dense && self.reads >= LEAST_READS {
            1 << self.wanted_bytes.max(1).ilog2()
        } else {
            0
        }
    }
}
