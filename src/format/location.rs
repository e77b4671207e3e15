//! What a commit hands to the driver.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::envelope::Envelope;
use super::footer::Footer;
use super::inlined::Inlined;
use super::object::ObjectId;
use super::plan::{Part, Selection};
use super::wire::{Input, Parsed, Put, ensure};
use crate::base::error::{Error, Result};

const ENVELOPE: Envelope = Envelope { magic: *b"DVLO", name: "location" };
const BLOCKS_FIELD: u32 = 1;
const INDEX_FIELD: u32 = 2;

/// Where one map attempt's output is. It is cheap to clone. It holds no secret, but an
/// [inline](Self::is_inline) one holds the output's records, encrypted if they are in a store.
#[derive(Clone, PartialEq, Eq)]
pub struct Location(pub(crate) Arc<Placement>);

#[derive(Clone, PartialEq, Eq)]
pub struct Placement {
    pub footer: Footer,
    /// A hash of the root's URL. It can only pick among the roots that a client was given.
    pub root: u32,
    pub object_length: u64,
    /// A verified copy of the index, which saves readers a request.
    pub index: Option<Box<[u8]>>,
    /// All that comes before the index, in which case the root need not have the object.
    pub blocks: Option<Bytes>,
}

impl Location {
    /// The id of the shuffle that the output belongs to.
    pub fn shuffle(&self) -> u32 {
        self.id().shuffle.id
    }

    /// The map that wrote it.
    pub fn map(&self) -> u32 {
        self.id().output.map
    }

    /// The attempt that wrote it.
    pub fn attempt(&self) -> u64 {
        self.id().output.attempt
    }

    /// Whether it holds the output itself, so that reading it asks no store.
    pub fn is_inline(&self) -> bool {
        self.0.blocks.is_some()
    }

    /// Serialises the location, for another process.
    pub fn to_bytes(&self) -> Vec<u8> {
        ENVELOPE.seal(|out| self.write(out))
    }

    /// Parses what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ENVELOPE.open_argument(bytes, Self::read)
    }

    pub(crate) fn new(placement: Placement) -> Self {
        Self(Arc::new(placement))
    }

    pub(crate) fn id(&self) -> &ObjectId {
        &self.0.footer.object.id
    }

    /// This output's part of a plan for `partitions`.
    pub(crate) fn select(&self, partitions: &Range<u32>) -> Result<Part> {
        let Placement { footer, root, index, blocks, .. } = &*self.0;
        let selection = match index {
            Some(index) => {
                let damaged = |why| self.id().blame(Error::corrupt(format!("bad index: {why}")));
                Selection::Extents(footer.index.extents(index, partitions).map_err(damaged)?)
            }
            None => Selection::look_up(&footer.index, partitions.clone()),
        };
        let blocks_end = footer.index.offset;
        let inlined = match (blocks, &selection) {
            (Some(blocks), Selection::Extents(extents)) => {
                let attached = footer.object.attachment.iter().flat_map(|it| &it.extents);
                Inlined::whole(blocks).only(extents.iter().chain(attached))
            }
            _ => Inlined::default(),
        };
        Ok(Part { object: footer.object.clone(), root: *root, selection, blocks_end, inlined })
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        self.0.footer.write(out);
        out.fixed32(self.0.root);
        out.varint(self.0.object_length);
        if let Some(blocks) = &self.0.blocks {
            out.field(BLOCKS_FIELD, blocks);
        }
        if let Some(index) = &self.0.index {
            out.field(INDEX_FIELD, index);
        }
        out.end_fields();
    }

    pub(crate) fn read(input: &mut Input<'_>) -> Parsed<Self> {
        let footer = Footer::read(input)?;
        let (root, object_length) = (input.fixed32()?, input.varint()?);
        ensure(footer.index.end() < object_length, "its index is outside the object")?;
        let (mut index, mut blocks) = (None, None);
        input.fields(|tag, value| {
            match tag {
                BLOCKS_FIELD => blocks = Some(Bytes::copy_from_slice(value.0)),
                INDEX_FIELD => {
                    footer.index.verify(value.0)?;
                    index = Some(value.0.into());
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        let is_whole = |it: &Bytes| index.is_some() && it.len() as u64 == footer.index.offset;
        ensure(blocks.as_ref().is_none_or(is_whole), "it holds only part of its output")?;
        Ok(Self::new(Placement { footer, root, object_length, index, blocks }))
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Location({} in root {:08x})", self.id().key(), self.0.root)
    }
}
