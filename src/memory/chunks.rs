//! A stream of bytes in counted memory, which is freed piece by piece.

use std::sync::Arc;
use std::vec;

use bytes::Bytes;

use super::{Account, Buffer};
use crate::base::error::Result;
use crate::base::limits::KIB;

/// Small enough to stay in a core's cache between being filled and being written out.
pub(crate) const CHUNK_BYTES: usize = 256 * KIB;
/// For a writer that has little more than its floor.
pub(crate) const SMALL_CHUNK_BYTES: usize = 64 * KIB;

pub(crate) struct ChunkWriter {
    account: Arc<Account>,
    chunk_bytes: usize,
    full: Vec<Bytes>,
    open: Option<Buffer>,
    filled: usize,
}

impl ChunkWriter {
    pub(crate) fn new(account: &Arc<Account>) -> Self {
        Self::with_chunks_of(account, CHUNK_BYTES)
    }

    pub(crate) fn with_chunks_of(account: &Arc<Account>, chunk_bytes: usize) -> Self {
        Self { account: account.clone(), chunk_bytes, full: Vec::new(), open: None, filled: 0 }
    }

    /// How many bytes have been written and not taken.
    pub(crate) fn len(&self) -> usize {
        self.full.len() * self.chunk_bytes + self.filled
    }

    pub(crate) fn take_full(&mut self) -> vec::Drain<'_, Bytes> {
        self.full.drain(..)
    }

    pub(crate) fn take_all(&mut self) -> Result<Vec<Bytes>> {
        let filled = std::mem::take(&mut self.filled);
        if let Some(mut last) = self.open.take() {
            // Many tiny series must not each keep a whole chunk.
            if filled <= self.chunk_bytes / 2 {
                let mut smaller = Buffer::new(&self.account, filled)?;
                smaller[..filled].copy_from_slice(&last[..filled]);
                last = smaller;
            }
            self.full.push(last.freeze(filled));
        }
        Ok(std::mem::take(&mut self.full))
    }

    pub(crate) fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let open = match &mut self.open {
                Some(open) => open,
                none => none.insert(Buffer::new(&self.account, self.chunk_bytes)?),
            };
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(self.chunk_bytes - self.filled));
            open[self.filled..][..piece.len()].copy_from_slice(piece);
            self.filled += piece.len();
            if self.filled == self.chunk_bytes {
                self.full.extend(self.open.take().map(|full| full.freeze(self.filled)));
                self.filled = 0;
            }
        }
        Ok(())
    }
}
