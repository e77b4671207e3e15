//! Copies the caller's records into the arena, cutting those that are too large for a block.

use std::task::{self, Poll, ready};

use super::batch::Batch;
use super::pipeline::Pipeline;
use crate::base::error::{Error, Result};
use crate::base::limits::KIB;
use crate::format::block::MAX_BLOCK_BYTES;

/// A little under a block's limit, so that whole pieces fill arenas and read buffers.
pub(super) const PIECE_BYTES: usize = MAX_BLOCK_BYTES - KIB;

/// A large record of which only the start has been taken.
#[derive(Clone, Copy)]
struct Partial {
    partition: u32,
    length: usize,
    taken: usize,
}

pub(super) struct Intake {
    partial: Option<Partial>,
    pub content_hash: Option<u64>,
}

impl Intake {
    pub(super) fn new(hashes_content: bool) -> Self {
        Self { partial: None, content_hash: hashes_content.then_some(0) }
    }

    pub(super) fn is_inside_record(&self) -> bool {
        self.partial.is_some()
    }

    pub(super) fn poll_batch(
        &mut self,
        cx: &mut task::Context<'_>,
        pipeline: &mut Pipeline,
        batch: &mut Batch<'_>,
    ) -> Poll<Result<()>> {
        while let Some(&length) = batch.lengths.first() {
            let length = length as usize;
            let taken = if length > MAX_BLOCK_BYTES || self.is_inside_record() {
                ready!(self.poll_record(cx, pipeline, batch.partitions[0], &batch.data[..length]))?;
                batch.split_front(1, length)
            } else {
                ready!(pipeline.poll_arena(cx, length))?.take(batch)
            };
            if let Some(hash) = &mut self.content_hash {
                *hash = hash.wrapping_add(taken.content_hash());
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Takes one record of any size. Its pieces flow on at once, so it needs no memory of its own.
    pub(super) fn poll_record(
        &mut self,
        cx: &mut task::Context<'_>,
        pipeline: &mut Pipeline,
        partition: u32,
        record: &[u8],
    ) -> Poll<Result<()>> {
        let length = record.len();
        let mut taken = match self.partial {
            None => 0,
            Some(partial) if (partial.partition, partial.length) == (partition, length) => {
                partial.taken
            }
            Some(_) => return Poll::Ready(Err(unfinished_record())),
        };
        loop {
            let piece = &record[taken..length.min(taken + PIECE_BYTES)];
            let arena = ready!(pipeline.poll_arena(cx, piece.len()))?;
            taken += piece.len();
            arena.push_piece(partition, piece, taken == length);
            self.partial = (taken < length).then_some(Partial { partition, length, taken });
            if taken == length {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

pub(super) fn unfinished_record() -> Error {
    Error::invalid("a write was given up in the middle of a record, so the output is incomplete")
}
