//! A map object's identity, and what a reader must know before it can open its blocks.

use std::fmt;

use super::index::{self, Extent};
use super::shuffle::ShuffleKey;
use super::wire::{Input, Parsed, Put};
use crate::base::crc;
use crate::base::error::{Error, MapAttempt};

const UNSIGNED_ENCRYPTION_FIELD: u32 = 1;
const ATTACHMENT_FIELD: u32 = 2;
const ENCRYPTION_FIELD: u32 = 3;
const COLUMNS_FIELD: u32 = 5;

/// Names the object of one writer. The nonce keeps keys apart where attempt numbers repeat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectId {
    pub shuffle: ShuffleKey,
    pub output: MapAttempt,
    pub nonce: u64,
}

impl ObjectId {
    /// The key, relative to a root.
    pub fn key(&self) -> String {
        let MapAttempt { map, attempt } = self.output;
        format!("{}/{map}-{attempt}-{:016x}", self.shuffle.key_prefix(map), self.nonce)
    }

    /// What each block of the object with this key carries, to show whose it is.
    pub fn writer_tag(key: &str) -> u32 {
        crc::of(key.as_bytes())
    }

    /// Makes an error name this map.
    pub fn blame(&self, error: Error) -> Error {
        error.blaming(self.shuffle.id, self.output)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.output.in_shuffle(self.shuffle.id).fmt(formatter)
    }
}

/// How an encrypted object's key was derived. It holds no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encryption {
    pub salt: [u8; 16],
    pub key_check: u32,
    /// Whether it is of the form that has digests and a signature, which is the one written.
    pub is_signed: bool,
}

impl Encryption {
    pub fn write_field(self, out: &mut Vec<u8>) {
        let tag = if self.is_signed { ENCRYPTION_FIELD } else { UNSIGNED_ENCRYPTION_FIELD };
        out.field(tag, &[&self.salt[..], &self.key_check.to_le_bytes()].concat());
    }

    /// Says whether the field was one of encryption.
    pub fn read_field(tag: u32, mut value: Input<'_>, into: &mut Option<Self>) -> Parsed<bool> {
        let is_signed = tag == ENCRYPTION_FIELD;
        let is_known = is_signed || tag == UNSIGNED_ENCRYPTION_FIELD;
        if is_known {
            *into = Some(Self { salt: value.array()?, key_check: value.fixed32()?, is_signed });
        }
        Ok(is_known)
    }
}

/// One record that describes all the others, such as an Arrow schema. Its blocks are in the
/// partition after the shuffle's last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    pub hash: u64,
    pub extents: Vec<Extent>,
    /// Whether the other records are blocks of columns, so that the index counts their rows.
    pub has_columns: bool,
}

/// The part of a footer that plans repeat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub id: ObjectId,
    pub encryption: Option<Encryption>,
    pub attachment: Option<Attachment>,
}

impl Object {
    pub fn is_signed(&self) -> bool {
        self.encryption.is_some_and(|encryption| encryption.is_signed)
    }

    pub fn has_columns(&self) -> bool {
        self.attachment.as_ref().is_some_and(|attachment| attachment.has_columns)
    }

    /// Leaves out the shuffle, which a plan states once for all its objects.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.varint(self.id.output.map);
        out.varint(self.id.output.attempt);
        out.fixed64(self.id.nonce);
        if let Some(encryption) = self.encryption {
            encryption.write_field(out);
        }
        if let Some(Attachment { hash, extents, has_columns }) = &self.attachment {
            let mut value = hash.to_le_bytes().to_vec();
            index::write_extents(extents, &mut value);
            out.field(if *has_columns { COLUMNS_FIELD } else { ATTACHMENT_FIELD }, &value);
        }
        out.end_fields();
    }

    pub fn read(shuffle: &ShuffleKey, input: &mut Input<'_>) -> Parsed<Self> {
        let output = MapAttempt { map: input.varint()?, attempt: input.varint()? };
        let id = ObjectId { shuffle: shuffle.clone(), output, nonce: input.fixed64()? };
        let (mut encryption, mut attachment) = (None, None);
        input.fields(|tag, mut value| {
            match tag {
                ATTACHMENT_FIELD | COLUMNS_FIELD => {
                    let (hash, extents) = (value.fixed64()?, index::all_extents(value.0)?);
                    attachment =
                        Some(Attachment { hash, extents, has_columns: tag == COLUMNS_FIELD });
                }
                _ => return Encryption::read_field(tag, value, &mut encryption),
            }
            Ok(true)
        })?;
        Ok(Self { id, encryption, attachment })
    }
}
