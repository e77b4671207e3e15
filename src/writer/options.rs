//! What goes into making a writer, and what comes out of committing it.

use super::pending::PendingUpload;
use crate::format::index::PartitionSize;
use crate::format::location::Location;

/// Choices for one writer. The defaults suit any records.
#[derive(Clone, Debug, Default)]
pub struct WriterOptions {
    pub(super) fixed_width: u32,
    pub(super) precompressed: bool,
    pub(crate) content_hash: bool,
    pub(super) nonce: Option<u64>,
    pub(super) inline_bytes: usize,
    pub(super) upload_behind: bool,
}

impl WriterOptions {
    /// Says that records start with `bytes` bytes of fixed layout, such as a row's fields. These
    /// are then stored in byte planes, which is smaller and faster. A wrong value is harmless.
    #[must_use]
    pub fn fixed_width(mut self, bytes: u32) -> Self {
        self.fixed_width = bytes;
        self
    }

    /// Says that the records are compressed already. LZ4 would save little, and is then skipped.
    /// With `compression=zstd` they are still compressed, since that puts size before speed.
    #[must_use]
    pub fn precompressed(mut self, is_so: bool) -> Self {
        self.precompressed = is_so;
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

    /// Lets an output of up to `bytes`, and up to `inline.size`, travel [in its
    /// location](Location::is_inline). It is then in no store, so it lasts only as long as the
    /// location, and [`Client::locate`](crate::Client::locate) cannot find it.
    #[must_use]
    pub fn inline(mut self, bytes: usize) -> Self {
        self.inline_bytes = bytes;
        self
    }

    /// Lets the commit return once the output is on local disk, with its upload still
    /// [pending](Commit::upload). The client then keeps that file as a copy, within `cache.size`.
    /// It has no effect on a folder, unless `cost.latency` says that the folder is slow.
    #[must_use]
    pub fn upload_behind(mut self, wanted: bool) -> Self {
        self.upload_behind = wanted;
        self
    }
}

/// A map output, which is durable unless its upload is pending.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// What to carry to the tracker. As bytes, it is under 44 KiB, or at most 32 bytes longer than
    /// its object if it is inline.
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
    /// Only with [`WriterOptions::upload_behind`]. No reader may start before it has succeeded.
    pub upload: Option<PendingUpload>,
}
