//! Checks that a block is intact and is the very one expected, and decrypts it.

use std::sync::Arc;

use super::source::Source;
use super::window::Piece;
use crate::base::error::Result;
use crate::codec::{Cipher, MasterKey};
use crate::encryption;
use crate::format::block::{Block, Header};
use crate::format::index::Extent;
use crate::format::wire::{Parsed, ensure};

/// A verified block, and what is left of its extent after it.
pub(super) struct Verified<'a> {
    pub header: Header,
    pub body: &'a [u8],
    pub rest: Extent,
}

/// The cipher of the object being read.
pub(super) struct Keys {
    master: Option<MasterKey>,
    current: Option<(Arc<Source>, Option<Cipher>)>,
}

impl Keys {
    pub(super) fn new(master: Option<MasterKey>) -> Self {
        Self { master, current: None }
    }

    pub(super) fn cipher_for(&mut self, source: &Arc<Source>) -> Result<Option<&Cipher>> {
        if !self.current.as_ref().is_some_and(|(current, _)| Arc::ptr_eq(current, source)) {
            let cipher = encryption::cipher_for(self.master.as_ref(), &source.object)
                .map_err(|error| source.blame(error))?;
            self.current = Some((source.clone(), cipher));
        }
        Ok(self.current.as_ref().and_then(|(_, cipher)| cipher.as_ref()))
    }
}

/// Opens the block at the front of `bytes`, which are the rest of `piece`.
pub(super) fn open_block<'a>(
    piece: &Piece,
    bytes: &'a mut [u8],
    cipher: Option<&Cipher>,
) -> Parsed<Verified<'a>> {
    let (block, rest) = check_block(&piece.source, &piece.rest, bytes)?;
    let header = block.header;
    let body = match cipher {
        None => block.body,
        Some(cipher) => cipher
            .open(header.partition, header.ordinal.into(), block.header_bytes, block.body)
            .ok_or("a block fails authentication")?,
    };
    Ok(Verified { header, body, rest })
}

/// Checks that the block at the front of `bytes` is the first of `extent`, and returns the rest.
pub(super) fn check_block<'a>(
    source: &Source,
    extent: &Extent,
    bytes: &'a mut [u8],
) -> Parsed<(Block<'a>, Extent)> {
    let block = Block::open(bytes)?;
    let is_expected = block.header.writer_tag == source.writer_tag
        && block.header.partition == extent.partition
        && block.header.ordinal == extent.first_ordinal
        && block.header.encrypted == source.object.encryption.is_some();
    ensure(is_expected, "a block is not the one that belongs there")?;
    let rest = rest_after(extent, &block).ok_or("the blocks do not match the index")?;
    Ok((block, rest))
}

/// Every count must run out at the extent's last block, so no block can be absent.
fn rest_after(extent: &Extent, block: &Block<'_>) -> Option<Extent> {
    let rest = Extent {
        partition: extent.partition,
        offset: extent.offset + block.len() as u64,
        length: extent.length - block.len() as u32,
        first_ordinal: extent.first_ordinal.checked_add(1)?,
        blocks: extent.blocks.checked_sub(1)?,
        records: extent.records.checked_sub(block.header.finished_records().into())?,
        record_bytes: extent.record_bytes.checked_sub(block.header.record_bytes.into())?,
    };
    let is_spent = (rest.length, rest.blocks, rest.records, rest.record_bytes) == (0, 0, 0, 0);
    (is_spent || (rest.length > 0 && rest.blocks > 0)).then_some(rest)
}
