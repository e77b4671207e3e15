//! Finds the damage in one object. Unlike a reader, it goes on after a bad block.

use std::ops::Range;

use super::object::Object;
use crate::base::error::{ErrorKind, Result};
use crate::base::limits::MIB;
use crate::codec::{Cipher, Decoder};
use crate::encryption;
use crate::format::block::{Block, Header};
use crate::format::index::Extent;
use crate::format::object::ObjectId;
use crate::format::pack::Pack;
use crate::format::section::Section;
use crate::format::wire::{Parsed, ensure};

const WINDOW_BYTES: u64 = 8 * MIB as u64;
/// A block starts with a checksum, a byte of flags, and its writer's tag.
const TAG_PLACE: Range<usize> = 5..9;

#[derive(Default)]
pub struct Damage {
    pub reason: String,
    pub partition: Option<u32>,
    pub block: Option<u64>,
    pub bytes: Option<Range<u64>>,
}

impl Damage {
    /// Damage that has no place inside the object.
    pub(super) fn of_whole(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), ..Self::default() }
    }
}

#[derive(Default)]
pub(super) struct Findings {
    pub damage: Vec<Damage>,
    pub blocks: u64,
    /// Those whose checksums hold, and that were not decrypted.
    pub sealed_blocks: u64,
    /// Then nothing else was checked.
    pub lacks_footer: bool,
}

/// Whose blocks are expected.
struct Owner {
    tag: u32,
    /// A pack does not say.
    is_encrypted: Option<bool>,
    cipher: Option<Cipher>,
}

struct Examiner {
    decoder: Decoder,
    findings: Findings,
}

pub(super) async fn examine(object: &Object, is_pack: bool) -> Result<Findings> {
    let mut examiner = Examiner { decoder: Decoder::new(), findings: Findings::default() };
    match if is_pack { examiner.pack(object).await } else { examiner.map(object).await } {
        Err(error) if error.kind() == ErrorKind::OutputCorrupt => {
            examiner.findings.damage.push(Damage::of_whole(error));
        }
        outcome => outcome?,
    }
    Ok(examiner.findings)
}

/// Takes the pieces that one request should fetch from the front of a list in rising order.
fn next_window<'a, T>(
    pieces: &mut &'a [T],
    place: impl Fn(&T) -> Range<u64>,
) -> Option<(&'a [T], Range<u64>)> {
    let start = place(pieces.first()?).start;
    let count = pieces.iter().take_while(|piece| place(piece).end - start <= WINDOW_BYTES).count();
    let window = pieces.split_off(..count.max(1))?;
    Some((window, start..window.iter().map(|piece| place(piece).end).max()?))
}

impl Examiner {
    async fn map(&mut self, object: &Object) -> Result<()> {
        let Some((footer, mut extents)) = object.index().await? else {
            self.findings.lacks_footer = true;
            return Ok(());
        };
        extents.extend(footer.object.attachment.iter().flat_map(|it| it.extents.iter().copied()));
        extents.sort_unstable_by_key(|extent| extent.offset);
        let encryption = footer.object.encryption;
        // A root can hold applications with different keys, so another key is no damage.
        let master = object.client.resources.settings.encryption_key.as_ref();
        let cipher = master.zip(encryption).and_then(|(key, it)| encryption::resume(key, &it));
        if let (Some(master), Some(_)) = (master, &cipher) {
            encryption::check_signature(master, &footer)?;
        }
        let tag = ObjectId::writer_tag(&object.key);
        let owner = Owner { tag, is_encrypted: Some(encryption.is_some()), cipher };
        let mut rest = &extents[..];
        while let Some((window, range)) = next_window(&mut rest, |it| it.offset..it.end()) {
            let mut bytes = object.read(range.start, (range.end - range.start) as usize).await?;
            for extent in window {
                let blocks = &mut bytes[(extent.offset - range.start) as usize..];
                self.extent(&owner, extent, extent.offset, blocks);
            }
        }
        Ok(())
    }

    async fn pack(&mut self, object: &Object) -> Result<()> {
        let Some(pack) = object.pack().await? else {
            self.findings.lacks_footer = true;
            return Ok(());
        };
        let mut rest = &pack.sections[..];
        while let Some((window, range)) = next_window(&mut rest, |it| it.offset..it.end()) {
            let mut bytes = object.read(range.start, (range.end - range.start) as usize).await?;
            for section in window {
                let start = (section.offset - range.start) as usize;
                let cells = &mut bytes[start..][..section.length as usize];
                if let Err(reason) = self.section(&pack, section, cells) {
                    self.findings.damage.push(Damage {
                        reason: reason.to_string(),
                        partition: Some(section.start.partition),
                        block: None,
                        bytes: Some(section.offset..section.end()),
                    });
                }
            }
        }
        Ok(())
    }

    fn section(&mut self, pack: &Pack, section: &Section, bytes: &mut [u8]) -> Parsed<()> {
        for cell in section.open(bytes)? {
            let member = pack.members.get(cell.member as usize).ok_or("a cell has no member")?;
            let Some(mut place) = cell.blocks_at else { continue };
            let shuffle = pack.id.shuffle.clone();
            let id = ObjectId { shuffle, output: member.output, nonce: member.nonce };
            let tag = ObjectId::writer_tag(&id.key());
            let owner = Owner { tag, is_encrypted: None, cipher: None };
            for extent in &cell.extents {
                self.extent(&owner, extent, section.offset + place as u64, &mut bytes[place..]);
                place += extent.length as usize;
            }
        }
        Ok(())
    }

    /// Checks the extent at the front of `bytes`, which lie at `offset` in the object.
    fn extent(&mut self, owner: &Owner, extent: &Extent, offset: u64, bytes: &mut [u8]) {
        let bytes = &mut bytes[..extent.length as usize];
        let mut ordinal = u64::from(extent.first_ordinal);
        let end = ordinal + u64::from(extent.blocks);
        let (mut place, mut records, mut record_bytes) = (0, 0, 0);
        let damage = |reason: String, block, range: Range<usize>| Damage {
            reason,
            partition: Some(extent.partition),
            block,
            bytes: Some(offset + range.start as u64..offset + range.end as u64),
        };
        let known_damage = self.findings.damage.len();
        self.findings.blocks += u64::from(extent.blocks);
        while place < bytes.len() {
            match self.block(owner, extent.partition, ordinal, &mut bytes[place..]) {
                Ok((header, length)) => {
                    records += u64::from(header.finished_records());
                    record_bytes += u64::from(header.record_bytes);
                    (place, ordinal) = (place + length, ordinal + 1);
                }
                Err(reason) => {
                    let next = next_intact(owner, extent.partition, ordinal + 1..end, bytes, place);
                    let next = next.unwrap_or((bytes.len(), end.max(ordinal + 1)));
                    let lost = |block| damage(reason.to_string(), Some(block), place..next.0);
                    self.findings.damage.extend((ordinal..next.1).map(lost));
                    (place, ordinal) = next;
                }
            }
        }
        let adds_up =
            (ordinal, records, record_bytes) == (end, extent.records, extent.record_bytes);
        if !adds_up && self.findings.damage.len() == known_damage {
            let reason = "the blocks do not match the index".to_owned();
            self.findings.damage.push(damage(reason, None, 0..bytes.len()));
        }
    }

    /// Checks the block at the front of `bytes`, and returns its header and length.
    fn block(
        &mut self,
        owner: &Owner,
        partition: u32,
        ordinal: u64,
        bytes: &mut [u8],
    ) -> Parsed<(Header, usize)> {
        let block = Block::open(bytes)?;
        let (header, length) = (block.header, block.len());
        let is_expected = (header.writer_tag, header.partition) == (owner.tag, partition)
            && u64::from(header.ordinal) == ordinal
            && owner.is_encrypted.is_none_or(|is_encrypted| is_encrypted == header.encrypted);
        ensure(is_expected, "it is not the block that belongs there")?;
        let body: &[u8] = match &owner.cipher {
            Some(cipher) => (cipher.open(partition, ordinal, block.header_bytes, block.body))
                .ok_or("it fails authentication")?,
            None if header.encrypted => {
                self.findings.sealed_blocks += 1;
                return Ok((header, length));
            }
            None => block.body,
        };
        let (records, record_bytes) = (header.records as usize, header.record_bytes as usize);
        self.decoder.decode(header.encoding, body, records, record_bytes)?;
        Ok((header, length))
    }
}

/// The place and ordinal of the first sound block after a bad one, whose length cannot be trusted.
fn next_intact(
    owner: &Owner,
    partition: u32,
    ordinals: Range<u64>,
    bytes: &mut [u8],
    bad: usize,
) -> Option<(usize, u64)> {
    (bad + 1..bytes.len()).find_map(|place| {
        bytes[place..].get(TAG_PLACE).filter(|tag| **tag == owner.tag.to_le_bytes())?;
        let header = Block::open(&mut bytes[place..]).ok()?.header;
        let ordinal = header.ordinal.into();
        (header.partition == partition && ordinals.contains(&ordinal)).then_some((place, ordinal))
    })
}
