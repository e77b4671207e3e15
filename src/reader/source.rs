//! An object that is to be read, tied to one of the client's roots.

use std::fmt;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::format::object::{Object, ObjectId};
use crate::format::plan::{Part, Selection};
use crate::resources::Resources;
use crate::store::{Read, Root};

/// Where a map's object or a pack is.
pub(crate) struct Stored {
    pub root: Arc<Root>,
    pub key: Arc<str>,
    /// No read is widened past this.
    pub blocks_end: u64,
}

impl Stored {
    pub(crate) fn read(&self, offset: u64, length: usize) -> Read {
        Read { root: self.root.clone(), key: self.key.clone(), offset, length }
    }
}

/// A map's object.
pub(crate) struct Source {
    pub object: Object,
    pub stored: Stored,
    pub writer_tag: u32,
}

impl Source {
    pub(crate) fn blame(&self, error: Error) -> Error {
        self.object.id.blame(error)
    }

    pub(crate) fn damaged(&self, offset: u64, length: usize, reason: impl fmt::Display) -> Error {
        let (url, end) = (self.stored.root.url(&self.stored.key), offset + length as u64);
        self.blame(Error::corrupt(format!("{url} is damaged in bytes {offset}..{end}: {reason}")))
    }
}

/// All that is to be read from one object.
pub(crate) struct Wanted {
    pub source: Arc<Source>,
    pub selections: Vec<Selection>,
}

impl Wanted {
    pub(crate) fn new(resources: &Resources, part: Part) -> Result<Self> {
        let Part { object, root, selection, blocks_end } = part;
        let root = resources.root_of(&object.id, root)?.clone();
        let key: Arc<str> = object.id.key().into();
        let writer_tag = ObjectId::writer_tag(&key);
        let source =
            Arc::new(Source { object, stored: Stored { root, key, blocks_end }, writer_tag });
        Ok(Self { source, selections: vec![selection] })
    }
}
