//! How large the arena gets, and whether blocks leave memory as a run or as a spill.

use crate::base::limits::{KIB, MIB};
use crate::memory::{CHUNK_BYTES, SMALL_CHUNK_BYTES};

const FIRST_ARENA_BYTES: usize = 128 * KIB;
/// With its blocks, it fits a writer's floor.
pub(super) const FLOOR_ARENA_BYTES: usize = 256 * KIB;
/// Holds the largest piece of a record.
const SMALL_ARENA_BYTES: usize = 2 * MIB;
/// Past this, cache misses cost more than larger blocks save.
const MAX_ARENA_BYTES: usize = 32 * MIB;
/// An output up to this size is stored by one request.
const AT_ONCE_BYTES: u64 = 16 * MIB as u64;
/// A run can leave most of an upload part in memory until the next. Writers that each have less
/// than this keep everything on disk until their commit.
pub(super) const LEAST_SHARE_FOR_PARTS: usize = 12 * MIB;

/// The size of the chunks that take an arena's blocks.
pub(super) fn chunk_bytes(arena_bytes: usize) -> usize {
    if arena_bytes < SMALL_ARENA_BYTES { SMALL_CHUNK_BYTES } else { CHUNK_BYTES }
}

/// How many bytes of columns make a series, after which a writer thinks of starting I/O.
pub(super) fn series_of_columns(share: usize) -> usize {
    previous_power_of_two(share / 4).clamp(FLOOR_ARENA_BYTES, 4 * MIB)
}

fn previous_power_of_two(bytes: usize) -> usize {
    1 << bytes.max(1).ilog2()
}

pub(super) struct Policy {
    best_arena: usize,
    is_file_system: bool,
    compresses_well: bool,
}

/// A writer's blocks that are not yet part of a run.
#[derive(Clone, Copy)]
pub(super) struct Backlog {
    pub held: u64,
    pub spilled: u64,
    pub partitions: usize,
}

impl Policy {
    pub(super) fn new(partitions: u32, block_bytes: usize, is_file_system: bool) -> Self {
        let full_blocks = previous_power_of_two(partitions as usize * block_bytes);
        let best_arena = full_blocks.clamp(SMALL_ARENA_BYTES, MAX_ARENA_BYTES);
        Self { best_arena, is_file_system, compresses_well: false }
    }

    /// Learns from a full arena and the size of the blocks that it turned into.
    pub(super) fn note_flush(&mut self, arena_bytes: usize, block_bytes: usize) {
        self.compresses_well = block_bytes <= arena_bytes / 3;
    }

    pub(super) fn uploads_in_parts(&self) -> bool {
        !self.is_file_system
    }

    /// The size after `capacity`. Small tasks stay small, and large ones soon stop copying.
    pub(super) fn grown_arena(&self, capacity: usize, share: usize) -> usize {
        (capacity * 4).clamp(FIRST_ARENA_BYTES, self.largest_arena(share))
    }

    /// Leaves room for the blocks of two flushes or more. With thousands of partitions, twice the
    /// arena halves the number of blocks, and each has a cost in both time and bytes.
    fn largest_arena(&self, share: usize) -> usize {
        let parts = if self.compresses_well { 2 } else { 3 };
        previous_power_of_two(share / parts).clamp(FLOOR_ARENA_BYTES, self.best_arena)
    }

    /// A smaller size for an empty arena, if other writers have since shrunk the share.
    pub(super) fn shrunk_arena(&self, capacity: usize, share: usize) -> Option<usize> {
        let largest = self.largest_arena(share);
        (capacity > largest).then_some(largest)
    }

    /// Each run costs each reader a range, so its partitions must be large enough to read well.
    /// Once the disk is in use anyway, it pays to wait for larger ones.
    pub(super) fn is_worth_a_run(&self, backlog: Backlog) -> bool {
        let good_read = if self.is_file_system { 64 * KIB } else { MIB };
        let good_read = if backlog.spilled > 0 { good_read * 4 } else { good_read };
        backlog.held + backlog.spilled >= good_read as u64 * backlog.partitions as u64
    }

    /// Whether to upload while memory is still free, so that less is left for the commit.
    pub(super) fn should_run_early(&self, backlog: Backlog, share: usize) -> bool {
        let enough = if self.is_file_system { 4 * MIB } else { (share / 3).min(32 * MIB) };
        backlog.held >= enough as u64 && self.is_worth_a_run(backlog)
    }

    pub(super) fn can_store_at_once(&self, backlog: Backlog) -> bool {
        backlog.spilled == 0 && backlog.held <= AT_ONCE_BYTES
    }
}
