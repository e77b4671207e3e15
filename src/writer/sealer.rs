//! Makes a body a block: numbers it, encrypts it, and puts its header and checksum in front.

use std::collections::HashMap;

use super::series::{Frame, SeriesWriter};
use crate::base::error::{Error, Result};
use crate::codec::Cipher;
use crate::format::block::{self, Header};

/// The part of a header that describes the body.
pub(super) struct Contents {
    pub encoding: u8,
    pub fragment: bool,
    pub partition: u32,
    pub records: u32,
    pub record_bytes: u32,
}

pub(super) struct Sealer {
    cipher: Option<Cipher>,
    writer_tag: u32,
    next_ordinals: HashMap<u32, u32>,
    header: Vec<u8>,
}

impl Sealer {
    pub(super) fn new(cipher: Option<Cipher>, writer_tag: u32) -> Self {
        Self { cipher, writer_tag, next_ordinals: HashMap::new(), header: Vec::new() }
    }

    pub(super) fn partitions_seen(&self) -> usize {
        self.next_ordinals.len()
    }

    /// The cipher works in place.
    pub(super) fn seal(
        &mut self,
        contents: Contents,
        body: &mut [u8],
        out: &mut dyn SeriesWriter,
    ) -> Result<Frame> {
        let header = self.next_header(contents, body.len())?;
        let (partition, ordinal) = (header.partition, header.ordinal.into());
        let tag = self.cipher.as_ref().map(|it| it.seal(partition, ordinal, &self.header, body));
        self.write(&header, body, tag.as_ref().map_or(&[], |tag| tag), out)
    }

    /// As `seal`, and copies the body only if it must be encrypted.
    pub(super) fn seal_copy(
        &mut self,
        contents: Contents,
        body: &[u8],
        out: &mut dyn SeriesWriter,
    ) -> Result<Frame> {
        if self.cipher.is_some() {
            return self.seal(contents, &mut body.to_vec(), out);
        }
        let header = self.next_header(contents, body.len())?;
        self.write(&header, body, &[], out)
    }

    fn next_header(&mut self, contents: Contents, body_bytes: usize) -> Result<Header> {
        let Contents { encoding, fragment, partition, records, record_bytes } = contents;
        // The ordinal is half of the cipher's nonce, so it must never wrap.
        let next_ordinal = self.next_ordinals.entry(partition).or_default();
        let ordinal = *next_ordinal;
        *next_ordinal = ordinal.checked_add(1).ok_or_else(|| {
            Error::limit(format!("partition {partition} is over the limit of {ordinal} blocks"))
        })?;
        let encrypted = self.cipher.is_some();
        let header = Header {
            encoding,
            encrypted,
            fragment,
            writer_tag: self.writer_tag,
            partition,
            ordinal,
            records,
            record_bytes,
            body_bytes: (body_bytes + if encrypted { Cipher::TAG_BYTES } else { 0 }) as u32,
        };
        self.header.clear();
        header.write(&mut self.header);
        Ok(header)
    }

    fn write(
        &self,
        header: &Header,
        body: &[u8],
        tag: &[u8],
        out: &mut dyn SeriesWriter,
    ) -> Result<Frame> {
        let checked = [&self.header, body, tag];
        let checksum = block::checksum(&checked);
        let frame = Frame {
            partition: header.partition,
            ordinal: header.ordinal,
            length: (checksum.len() + self.header.len()) as u32 + header.body_bytes,
            records: header.finished_records(),
            record_bytes: header.record_bytes,
        };
        out.begin_block(&frame)?;
        out.write(&checksum)?;
        checked.iter().try_for_each(|piece| out.write(piece))?;
        Ok(frame)
    }
}
