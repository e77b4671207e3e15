//! A series is blocks in partition order, each behind a frame that describes it.
//!
//! Each flush of the arena makes one. Series wait in memory or in spill files, and are joined
//! into a run without being decoded. Frames never reach the store.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use bytemuck::{Pod, Zeroable};

use crate::base::error::{Error, Result};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Frame {
    pub partition: u32,
    pub ordinal: u32,
    /// Of the whole block.
    pub length: u32,
    /// How many records end in the block.
    pub records: u32,
    pub record_bytes: u32,
}

pub(super) trait SeriesWriter {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// The block's bytes follow, in any number of writes.
    fn begin_block(&mut self, frame: &Frame) -> Result<()> {
        self.write(bytemuck::bytes_of(frame))
    }
}

pub(super) trait SeriesReader {
    /// Takes up to `most` bytes, and gives none only at the end.
    fn take(&mut self, most: usize) -> Result<&[u8]>;
}

fn copy(
    series: &mut dyn SeriesReader,
    mut length: usize,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<usize> {
    while length > 0 {
        let bytes = series.take(length)?;
        if bytes.is_empty() {
            break;
        }
        length -= bytes.len();
        write(bytes)?;
    }
    Ok(length)
}

fn cut_short() -> Error {
    Error::unavailable("a spill file is cut short")
}

fn read_frame(series: &mut dyn SeriesReader) -> Result<Option<Frame>> {
    let (mut frame, mut filled) = (Frame::zeroed(), 0);
    let missing = copy(series, size_of::<Frame>(), |bytes| {
        bytemuck::bytes_of_mut(&mut frame)[filled..][..bytes.len()].copy_from_slice(bytes);
        filled += bytes.len();
        Ok(())
    })?;
    match (filled, missing) {
        (0, _) => Ok(None),
        (_, 0) => Ok(Some(frame)),
        _ => Err(cut_short()),
    }
}

/// Joins series, given oldest first, into one. Blocks of a partition keep their order.
pub(super) fn merge(
    mut inputs: Vec<Box<dyn SeriesReader + '_>>,
    out: &mut dyn SeriesWriter,
) -> Result<()> {
    let mut frames = vec![Frame::zeroed(); inputs.len()];
    let mut queue = BinaryHeap::with_capacity(inputs.len());
    for (index, input) in inputs.iter_mut().enumerate() {
        if let Some(frame) = read_frame(&mut **input)? {
            frames[index] = frame;
            queue.push(Reverse((frame.partition, index)));
        }
    }
    while let Some(Reverse((_, index))) = queue.pop() {
        let (input, frame) = (&mut *inputs[index], &mut frames[index]);
        out.begin_block(frame)?;
        if copy(input, frame.length as usize, |bytes| out.write(bytes))? > 0 {
            return Err(cut_short());
        }
        if let Some(next) = read_frame(input)? {
            *frame = next;
            queue.push(Reverse((next.partition, index)));
        }
    }
    Ok(())
}
