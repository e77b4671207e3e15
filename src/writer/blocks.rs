//! Turns an arena's grouped records into finished blocks.

use std::collections::HashMap;
use std::iter::Peekable;
use std::vec;

use super::arena::{Arena, FRAGMENT, Group, Grouped};
use super::series::{Frame, SeriesWriter};
use crate::base::error::{Error, Result};
use crate::codec::{Cipher, Encoder, Span};
use crate::format::block::{self, Header, MAX_BLOCK_BYTES, MAX_BLOCK_RECORDS};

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
    cipher: Option<Cipher>,
    writer_tag: u32,
    next_ordinals: HashMap<u32, u32>,
    header: Vec<u8>,
}

impl BlockMaker {
    pub(super) fn new(encoder: Encoder, cipher: Option<Cipher>, writer_tag: u32) -> Self {
        Self { encoder, cipher, writer_tag, next_ordinals: HashMap::new(), header: Vec::new() }
    }

    /// How many partitions have a block so far.
    pub(super) fn partitions_seen(&self) -> usize {
        self.next_ordinals.len()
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
        // The ordinal is half of the cipher's nonce, so it must never wrap.
        let next_ordinal = self.next_ordinals.entry(partition).or_default();
        let ordinal = *next_ordinal;
        *next_ordinal = ordinal.checked_add(1).ok_or_else(|| {
            Error::limit(format!("partition {partition} is over the limit of {ordinal} blocks"))
        })?;

        let (records, (encoding, body)) = match record_length {
            Some(each) => {
                (record_bytes as usize / each, self.encoder.encode_even(data, spans, each))
            }
            None => (spans.len(), self.encoder.encode(data, spans)),
        };
        let encrypted = self.cipher.is_some();
        let header = Header {
            encoding,
            encrypted,
            fragment,
            writer_tag: self.writer_tag,
            partition,
            ordinal,
            records: records as u32,
            record_bytes,
            body_bytes: (body.len() + if encrypted { Cipher::TAG_BYTES } else { 0 }) as u32,
        };
        self.header.clear();
        header.write(&mut self.header);
        let seal = |cipher: &Cipher| cipher.seal(partition, ordinal.into(), &self.header, body);
        let cipher_tag = self.cipher.as_ref().map(seal);
        let checked: [&[u8]; 3] =
            [&self.header, &*body, cipher_tag.as_ref().map_or(&[], |tag| tag)];
        let checksum = block::checksum(&checked);

        let length = (checksum.len() + self.header.len()) as u32 + header.body_bytes;
        let records = header.finished_records();
        let frame = Frame { partition, ordinal, length, records, record_bytes };
        out.begin_block(&frame)?;
        out.write(&checksum)?;
        checked.iter().try_for_each(|piece| out.write(piece))?;
        Ok(frame)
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
