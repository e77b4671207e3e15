//! Records that a caller has handed over, and the writer has not yet taken in full.
//!
//! All of Java's pass through here. Pinning an array would stall the garbage collector for as long
//! as the writer compresses, and a copy that stays in the processor's cache costs little.

use std::task::{Context, Poll};

use super::Amount;
use super::reader::fitting;
use crate::{Batch, Error, Result, Writer};

const CHUNK: Amount = Amount { records: 8192, bytes: 128 << 10 };

/// A buffer that one large record grew beyond this is not kept.
const MAX_KEPT_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(super) struct Staging {
    data: Vec<u8>,
    lengths: Vec<u32>,
    partitions: Vec<u32>,
    /// How much of `data` is in use. The rest stays initialised for the next chunk.
    end: usize,
    written: Amount,
}

impl Staging {
    /// Takes a chunk of these records, and at least one. The last chunk must have been drained.
    /// A failure aborts the writer, since its caller cannot tell which records it has.
    pub(super) fn fill(
        &mut self,
        writer: &mut Writer,
        lengths: &[u32],
        partitions: &[u32],
        total: usize,
        copy: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Amount> {
        let room = Amount { bytes: CHUNK.bytes.max(lengths[0] as usize), ..CHUNK };
        let chunk = fitting(lengths, total, room);
        self.buffer(chunk.bytes).and_then(copy).inspect_err(|_| drop(writer.start_abort()))?;
        self.end = chunk.bytes;
        self.lengths.extend_from_slice(&lengths[..chunk.records]);
        self.partitions.extend_from_slice(&partitions[..chunk.records]);
        Ok(chunk)
    }

    fn buffer(&mut self, length: usize) -> Result<&mut [u8]> {
        if let Some(more) = length.checked_sub(self.data.len()) {
            self.data
                .try_reserve_exact(more)
                .map_err(|_| Error::limit(format!("no memory for a record of {length} bytes")))?;
            self.data.resize(length, 0);
        }
        Ok(&mut self.data[..length])
    }

    pub(super) fn poll_drain(
        &mut self,
        writer: &mut Writer,
        cx: &mut Context<'_>,
    ) -> Poll<Result<()>> {
        if self.lengths.is_empty() {
            return Poll::Ready(Ok(()));
        }
        let lengths = &self.lengths[self.written.records..];
        let partitions = &self.partitions[self.written.records..];
        let mut batch = Batch::new(&self.data[self.written.bytes..self.end], lengths, partitions)?;
        if writer.poll_write(cx, &mut batch)?.is_pending() {
            let taken = &lengths[..lengths.len() - batch.len()];
            self.written.bytes += total_length(taken);
            self.written.records += taken.len();
            return Poll::Pending;
        }
        self.lengths.clear();
        self.partitions.clear();
        self.written = Amount::default();
        if self.data.len() > MAX_KEPT_BYTES {
            self.data = Vec::new();
        }
        Poll::Ready(Ok(()))
    }

    pub(super) fn memory_used(&self) -> u64 {
        (self.data.capacity() + 4 * (self.lengths.capacity() + self.partitions.capacity())) as u64
    }
}

pub(crate) fn total_length(lengths: &[u32]) -> usize {
    lengths.iter().map(|&length| length as usize).sum()
}
