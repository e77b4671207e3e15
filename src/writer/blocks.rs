//! Turns an arena's grouped records into finished blocks.

use std::iter::Peekable;
use std::vec;

use super::arena::{Arena, FRAGMENT, Group, Grouped};
use super::sealer::{Contents, Sealer};
use super::series::{Frame, SeriesWriter};
use crate::base::error::Result;
use crate::codec::{Cipher, Encoder, Span};
use crate::format::block::{COLUMNS, Columns, MAX_BLOCK_BYTES, MAX_BLOCK_RECORDS};

/// How far the encoding of an arena has come.
pub(super) struct Progress {
    groups: Peekable<vec::IntoIter<Group>>,
    next_span: usize,
}

impl Progress {
    pub(super) fn new(groups: Vec<Group>) -> Self {
        Self { groups: groups.into_iter().peekable(), next_span: 0 }
    }

    pub(super) fn is_done(&self) -> bool {
        self.groups.len() == 0
    }
}

pub(super) struct BlockMaker {
    encoder: Encoder,
    sealer: Sealer,
}

impl BlockMaker {
    pub(super) fn new(encoder: Encoder, cipher: Option<Cipher>, writer_tag: u32) -> Self {
        Self { encoder, sealer: Sealer::new(cipher, writer_tag) }
    }

    /// How many partitions have a block so far.
    pub(super) fn partitions_seen(&self) -> usize {
        self.sealer.partitions_seen()
    }

    /// Encodes blocks until about `bytes` of records are done, or all are.
    pub(super) fn encode(
        &mut self,
        arena: &Arena,
        progress: &mut Progress,
        bytes: usize,
        out: &mut dyn SeriesWriter,
    ) -> Result<()> {
        let all = arena.grouped();
        let mut done = 0;
        while done < bytes
            && let Some(&Group { partition, end }) = progress.groups.peek()
        {
            let left = Grouped { spans: &all.spans[progress.next_span..end as usize], ..all };
            let (spans, record_bytes) = next_block(left, self.encoder.block_target());
            let frame = if spans == 0 {
                let piece = Span { len: left.spans[0].len & !FRAGMENT, ..left.spans[0] };
                self.write(partition, Grouped { spans: &[piece], ..all }, piece.len, true, out)?
            } else {
                let block = Grouped { spans: &left.spans[..spans], ..all };
                self.write(partition, block, record_bytes, false, out)?
            };
            done += frame.record_bytes.max(frame.length) as usize;
            progress.next_span += spans.max(1);
            progress.groups.next_if(|group| group.end as usize == progress.next_span);
        }
        Ok(())
    }

    fn write(
        &mut self,
        partition: u32,
        Grouped { data, spans, record_length }: Grouped,
        record_bytes: u32,
        fragment: bool,
        out: &mut dyn SeriesWriter,
    ) -> Result<Frame> {
        let (records, (encoding, body)) = match record_length {
            Some(each) => {
                (record_bytes as usize / each, self.encoder.encode_even(data, spans, each))
            }
            None => (spans.len(), self.encoder.encode(data, spans)),
        };
        let records = records as u32;
        let contents = Contents { encoding, fragment, partition, records, record_bytes };
        self.sealer.seal(contents, body, out)
    }

    pub(super) fn write_columns(
        &mut self,
        Columns { partition, rows, decoded_bytes, record }: Columns<'_>,
        fragment: bool,
        out: &mut dyn SeriesWriter,
    ) -> Result<Frame> {
        let (records, record_bytes) = (rows, decoded_bytes);
        let contents = Contents { encoding: COLUMNS, fragment, partition, records, record_bytes };
        self.sealer.seal_copy(contents, record, out)
    }
}

/// How many spans go in the next block, and their length; none if the first is a fragment.
/// A block runs over its target rather than leave a small one, which would compress badly.
fn next_block(Grouped { spans, record_length, .. }: Grouped, target: usize) -> (usize, u32) {
    const STRIDE: usize = 64;
    let most_bytes =
        record_length.map_or(MAX_BLOCK_BYTES, |each| MAX_BLOCK_BYTES.min(each * MAX_BLOCK_RECORDS));
    let (mut count, mut bytes) = (0, 0);
    // Far from the target, a sum that the compiler can vectorise will do.
    for stride in spans[..spans.len().min(MAX_BLOCK_RECORDS)].as_chunks::<STRIDE>().0 {
        let sum = bytes + stride.iter().map(|span| span.len as usize).sum::<usize>();
        if sum >= target.min(most_bytes) {
            break;
        }
        (count, bytes) = (count + STRIDE, sum);
    }
    for span in spans.iter().take(MAX_BLOCK_RECORDS).skip(count) {
        let is_full = bytes >= target && (spans.len() - count) * 2 > count;
        if is_full || bytes + span.len as usize > most_bytes {
            break;
        }
        count += 1;
        bytes += span.len as usize;
    }
    (count, bytes as u32)
}
