//! What goes into making a writer, and what comes out of committing it.

use crate::format::index::PartitionSize;
use crate::format::location::Location;

/// Choices for one writer. The defaults suit any records.
#[derive(Clone, Debug, Default)]
pub struct WriterOptions {
    pub(super) fixed_width: u32,
    pub(crate) content_hash: bool,
    pub(super) nonce: Option<u64>,
}

impl WriterOptions {
    /// Says that records start with `bytes` bytes of fixed layout, such as a row's fields. These
    /// are then stored in byte planes, which is smaller and faster. A wrong value is harmless.
    #[must_use]
    pub fn fixed_width(mut self, bytes: u32) -> Self {
        self.fixed_width = bytes;
        self
    }

    /// Asks for [`Commit::content_hash`].
    #[must_use]
    pub fn content_hash(mut self, wanted: bool) -> Self {
        self.content_hash = wanted;
        self
    }

    /// Fixes the otherwise random part of the object's key, so that
    /// [`Client::locate`](crate::Client::locate) can find it. No two writers may be given the
    /// same shuffle, map, attempt and nonce.
    #[must_use]
    pub fn nonce(mut self, nonce: u64) -> Self {
        self.nonce = Some(nonce);
        self
    }
}

/// A durable map output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// What to carry to the tracker. As bytes, it is under 44 KiB.
    pub location: Location,
    /// If asked for: a hash of the records and their partitions, whatever their order. Two
    /// attempts of a map that differ in it wrote different things.
    pub content_hash: Option<u64>,
    /// The partitions that have records, in order.
    pub sizes: Vec<PartitionSize>,
    /// How much was written to local disk on the way.
    pub spilled_bytes: u64,
    /// The most memory that the writer held.
    pub peak_memory: u64,
}
