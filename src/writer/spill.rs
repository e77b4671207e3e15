//! Series on local disk.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::chunks::ChunkWriter;
use super::series::{self, SeriesReader, SeriesWriter};
use crate::base::counters::Counters;
use crate::base::crc;
use crate::base::error::{Error, Result};
use crate::base::limits::{KIB, MIB};
use crate::memory::{Account, Buffer, LocalFile, SMALL_CHUNK_BYTES, Turn};

/// This many spills are joined into one of the next level, which bounds a merge's buffers.
const SPILLS_PER_LEVEL: usize = 32;
/// The buffers that read spills side by side take this much together, at most.
const READ_BYTES: usize = 2 * MIB;
const MOST_READ_BYTES_EACH: usize = 64 * KIB;

fn count(levels: &[Level]) -> usize {
    levels.iter().map(|level| level.spills.len()).sum()
}

/// What it takes to read all the spills of these levels.
fn bytes_to_read(levels: &[Level]) -> usize {
    READ_BYTES.min(count(levels) * MOST_READ_BYTES_EACH)
}

#[derive(Clone, Copy, Default)]
struct Spill {
    start: u64,
    end: u64,
    checksum: u32,
}

/// One file, with spills that have each been rewritten equally often, oldest first.
struct Level {
    disk: LocalFile,
    spills: Vec<Spill>,
}

impl Level {
    fn create(folders: &[PathBuf]) -> Result<Self> {
        Ok(Self { disk: LocalFile::create(folders)?, spills: Vec::new() })
    }
}

pub(super) struct Spills {
    folders: Vec<PathBuf>,
    account: Arc<Account>,
    counters: Arc<Counters>,
    cancel: CancellationToken,
    /// Each level is older than the one before it.
    levels: Vec<Level>,
    pub bytes_written: u64,
}

impl Spills {
    pub(super) fn new(
        folders: &[PathBuf],
        account: &Arc<Account>,
        counters: &Arc<Counters>,
        cancel: &CancellationToken,
    ) -> Self {
        Self {
            folders: folders.to_vec(),
            account: account.clone(),
            counters: counters.clone(),
            cancel: cancel.clone(),
            levels: Vec::new(),
            bytes_written: 0,
        }
    }

    /// Joins `newer` into one spill.
    pub(super) fn add(&mut self, newer: Vec<Box<dyn SeriesReader>>) -> Result<()> {
        self.make_level(0)?;
        let mut spill = self.write(0, newer)?;
        for level in 0.. {
            self.bytes_written += spill.end - spill.start;
            self.levels[level].spills.push(spill);
            if self.levels[level].spills.len() < SPILLS_PER_LEVEL {
                break;
            }
            self.make_level(level + 1)?;
            let full = &self.levels[level..=level];
            let bytes = bytes_to_read(full);
            let _turn = Turn::take(&self.account, bytes..=bytes, || self.cancel.is_cancelled())?;
            spill = self.write(level + 1, self.readers(full)?)?;
            self.levels[level] = Level::create(&self.folders)?;
        }
        Ok(())
    }

    /// The bytes on disk, and the memory that `drain` takes to read them.
    pub(super) fn backlog(&self) -> (u64, usize) {
        let ends = self.levels.iter().filter_map(|level| level.spills.last()).map(|last| last.end);
        (ends.sum(), bytes_to_read(&self.levels))
    }

    /// Joins all the spills and then `newer` into `out`, and frees the disk.
    pub(super) fn drain(
        &mut self,
        newer: Vec<Box<dyn SeriesReader>>,
        out: &mut dyn SeriesWriter,
    ) -> Result<()> {
        let levels = std::mem::take(&mut self.levels);
        let mut inputs = self.readers(&levels)?;
        for series in newer {
            inputs.push(series);
        }
        series::merge(inputs, out)
    }

    fn make_level(&mut self, level: usize) -> Result<()> {
        if level == self.levels.len() {
            self.levels.push(Level::create(&self.folders)?);
        }
        Ok(())
    }

    fn readers<'a>(&self, levels: &'a [Level]) -> Result<Vec<Box<dyn SeriesReader + 'a>>> {
        let mut readers: Vec<Box<dyn SeriesReader>> = Vec::new();
        for level in levels.iter().rev() {
            for &rest in &level.spills {
                let buffer = Buffer::new(&self.account, bytes_to_read(levels) / count(levels))?;
                readers.push(Box::new(SpillReader {
                    level,
                    rest,
                    checksum: 0,
                    buffer,
                    ready: 0..0,
                }));
            }
        }
        Ok(readers)
    }

    fn write(&self, level: usize, inputs: Vec<Box<dyn SeriesReader + '_>>) -> Result<Spill> {
        let level = &self.levels[level];
        let start = level.spills.last().map_or(0, |spill| spill.end);
        let spill = Spill { start, end: start, checksum: 0 };
        let chunks = ChunkWriter::with_chunks_of(&self.account, SMALL_CHUNK_BYTES);
        let mut writer = SpillWriter { level, spill, chunks, cancel: &self.cancel };
        series::merge(inputs, &mut writer)?;
        for chunk in writer.chunks.take_all()? {
            writer.spill.append(level, &chunk)?;
        }
        self.counters.bytes_spilled.add(writer.spill.end - start);
        Ok(writer.spill)
    }
}

impl Spill {
    fn append(&mut self, level: &Level, bytes: &[u8]) -> Result<()> {
        self.end = level.disk.append(bytes)?;
        self.checksum = crc::append(self.checksum, bytes);
        Ok(())
    }
}

struct SpillWriter<'a> {
    level: &'a Level,
    spill: Spill,
    chunks: ChunkWriter,
    cancel: &'a CancellationToken,
}

impl SeriesWriter for SpillWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.chunks.write(bytes)?;
        for chunk in self.chunks.take_full() {
            if self.cancel.is_cancelled() {
                return Err(super::aborted());
            }
            self.spill.append(self.level, &chunk)?;
        }
        Ok(())
    }
}

/// Blocks have checksums of their own, but a damaged frame would misplace one in the index.
struct SpillReader<'a> {
    level: &'a Level,
    rest: Spill,
    checksum: u32,
    buffer: Buffer,
    ready: std::ops::Range<usize>,
}

impl SpillReader<'_> {
    fn refill(&mut self) -> Result<()> {
        let length = (self.rest.end - self.rest.start).min(self.buffer.len() as u64);
        let bytes = &mut self.buffer[..length as usize];
        self.level.disk.read(self.rest.start, bytes)?;
        self.checksum = crc::append(self.checksum, bytes);
        self.rest.start += length;
        if self.rest.start == self.rest.end && self.checksum != self.rest.checksum {
            return Err(Error::unavailable("a disk of `spill.dir` gave back different bytes"));
        }
        self.ready = 0..bytes.len();
        Ok(())
    }
}

impl SeriesReader for SpillReader<'_> {
    fn take(&mut self, most: usize) -> Result<&[u8]> {
        if self.ready.is_empty() {
            self.refill()?;
        }
        let start = self.ready.start;
        self.ready.start = self.ready.end.min(start + most);
        Ok(&self.buffer[start..self.ready.start])
    }
}

#[cfg(test)]
mod tests {
    use super::super::chunks::ChunkReader;
    use super::super::series::Frame;
    use super::*;
    use crate::memory::Memory;

    fn spills(folder: &tempfile::TempDir) -> Spills {
        let account = Memory::new(1 << 20, 0).account();
        Spills::new(&[folder.path().into()], &account, &Arc::default(), &CancellationToken::new())
    }

    /// One block in each of two partitions, both holding `ordinal`.
    fn series(spills: &Spills, ordinal: u32) -> Vec<Box<dyn SeriesReader>> {
        let mut chunks = ChunkWriter::new(&spills.account);
        for partition in 0..2 {
            let frame = Frame { partition, ordinal, length: 4, records: 1, record_bytes: 4 };
            chunks.begin_block(&frame).unwrap();
            chunks.write(&ordinal.to_le_bytes()).unwrap();
        }
        vec![Box::new(ChunkReader::new(chunks.take_all().unwrap()))]
    }

    #[derive(Default)]
    struct Blocks(Vec<u8>);

    impl SeriesWriter for Blocks {
        fn write(&mut self, bytes: &[u8]) -> Result<()> {
            self.0.extend_from_slice(bytes);
            Ok(())
        }

        fn begin_block(&mut self, _: &Frame) -> Result<()> {
            Ok(())
        }
    }

    #[test]
    fn blocks_keep_their_order_through_three_levels() {
        let folder = tempfile::tempdir().unwrap();
        let mut spills = spills(&folder);
        let count = (SPILLS_PER_LEVEL * SPILLS_PER_LEVEL + SPILLS_PER_LEVEL + 2) as u32;
        for ordinal in 0..count {
            spills.add(series(&spills, ordinal)).unwrap();
        }
        assert_eq!(spills.levels.len(), 3);
        let mut blocks = Blocks::default();
        spills.drain(series(&spills, count), &mut blocks).unwrap();
        let expected = (0..=count).chain(0..=count).flat_map(u32::to_le_bytes);
        assert!(blocks.0.into_iter().eq(expected));
    }

    #[test]
    fn a_damaged_frame_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let mut spills = spills(&folder);
        spills.add(series(&spills, 0)).unwrap();
        let level = &mut spills.levels[0];
        let mut bytes = vec![0; level.spills[0].end as usize];
        level.disk.read(0, &mut bytes).unwrap();
        bytes[0] = 9;
        level.disk = LocalFile::create(&spills.folders).unwrap();
        level.disk.append(&bytes).unwrap();
        let error = spills.drain(Vec::new(), &mut Blocks::default()).unwrap_err();
        assert!(error.to_string().contains("different bytes"), "{error}");
    }
}
