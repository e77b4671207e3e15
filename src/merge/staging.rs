//! Holds blocks between their arrival, map by map, and their upload, partition by partition.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::base::error::Result;
use crate::base::fork::Shared;
use crate::memory::{CHUNK_BYTES, ChunkWriter, Grant, LocalFile, Role};
use crate::resources::Resources;

/// A stream of bytes. When the budget is short, its oldest chunks go to local disk.
pub(super) struct Staging {
    resources: Shared<Resources>,
    grant: Grant,
    spill: Option<LocalFile>,
    spilled: u64,
    /// What follows the spilled bytes. Only the last can be short, after `seal`.
    held: VecDeque<Bytes>,
    open: ChunkWriter,
    length: u64,
}

impl Staging {
    pub(super) fn new(resources: &Shared<Resources>) -> Self {
        let account = &resources.memory.account();
        Self {
            resources: resources.clone(),
            // The merge still needs room to fetch and to upload, and map tasks run beside it.
            grant: Grant::new(account, Role::Writer, Some(resources.memory.budget / 4)),
            spill: None,
            spilled: 0,
            held: VecDeque::new(),
            open: ChunkWriter::new(account),
            length: 0,
        }
    }

    /// Returns where the bytes start.
    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<u64> {
        self.open.write(bytes)?;
        let before = self.held.len();
        self.held.extend(self.open.take_full());
        if self.held.len() > before {
            self.make_room()?;
        }
        self.length += bytes.len() as u64;
        Ok(self.length - bytes.len() as u64)
    }

    /// Spills until the grant covers one more chunk, or nothing is left to spill.
    fn make_room(&mut self) -> Result<()> {
        while !self.grant.cover(CHUNK_BYTES)
            && let Some(oldest) = self.held.pop_front()
        {
            self.spill(&oldest)?;
        }
        Ok(())
    }

    /// Ends the appending.
    pub(super) fn seal(&mut self) -> Result<()> {
        self.held.extend(self.open.take_all()?);
        Ok(())
    }

    /// Fills `target` with sealed bytes.
    pub(super) fn read(&self, mut position: u64, mut target: &mut [u8]) -> Result<()> {
        while !target.is_empty() {
            let length = match &self.spill {
                Some(spill) if position < self.spilled => {
                    let length = (self.spilled - position).min(target.len() as u64) as usize;
                    spill.read(position, &mut target[..length])?;
                    length
                }
                _ => {
                    let start = (position - self.spilled) as usize;
                    let chunk = &self.held[start / CHUNK_BYTES][start % CHUNK_BYTES..];
                    let length = chunk.len().min(target.len());
                    target[..length].copy_from_slice(&chunk[..length]);
                    length
                }
            };
            target = &mut target[length..];
            position += length as u64;
        }
        Ok(())
    }

    fn spill(&mut self, chunk: &[u8]) -> Result<()> {
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(LocalFile::create(&self.resources.settings.spill_dirs)?),
        };
        self.spilled = spill.append(chunk)?;
        self.resources.counters.bytes_spilled.add(chunk.len() as u64);
        Ok(())
    }
}
