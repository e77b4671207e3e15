//! Series in memory, which are freed piece by piece as they are read.

use std::vec;

use bytes::Bytes;

use super::series::{SeriesReader, SeriesWriter};
use crate::base::error::Result;
pub(super) use crate::memory::ChunkWriter;

impl SeriesWriter for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        ChunkWriter::write(self, bytes)
    }
}

pub(super) struct ChunkReader {
    rest: vec::IntoIter<Bytes>,
    current: Bytes,
    position: usize,
}

impl ChunkReader {
    pub(super) fn new(chunks: Vec<Bytes>) -> Self {
        Self { rest: chunks.into_iter(), current: Bytes::new(), position: 0 }
    }
}

impl SeriesReader for ChunkReader {
    fn take(&mut self, most: usize) -> Result<&[u8]> {
        if self.position == self.current.len() {
            (self.current, self.position) = (self.rest.next().unwrap_or_default(), 0);
        }
        let start = self.position;
        self.position = self.current.len().min(start + most);
        Ok(&self.current[start..self.position])
    }
}
