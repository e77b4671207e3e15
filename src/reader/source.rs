//! An object that is to be read, tied to one of the client's roots.

use std::fmt;
use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::format::object::{Object, ObjectId};
use crate::format::plan::{Part, Selection};
use crate::resources::Resources;
use crate::store::{Holder, Lead, Read, Root, Shortcut};

/// Where a map's object or a pack is.
pub(crate) struct Stored {
    pub root: Arc<Root>,
    pub key: Arc<str>,
    /// No read is widened past this.
    pub blocks_end: u64,
    pub shortcut: Option<Shortcut>,
}

impl Stored {
    pub(crate) fn read(&self, offset: u64, length: usize) -> Read {
        let mut read = Read::stored(&self.root, self.key.clone(), offset, length);
        read.shortcut = self.shortcut.clone().filter(|_| self.has_shortcut());
        read
    }

    pub(super) fn has_shortcut(&self) -> bool {
        matches!(self.shortcut, Some(Shortcut::Inlined(_))) || self.holder().is_some()
    }

    /// Who will be asked for a copy.
    pub(super) fn holder(&self) -> Option<Holder> {
        self.lead().filter(|lead| lead.is_worth_trying()).map(|lead| lead.holder)
    }

    pub(super) fn lead(&self) -> Option<&Arc<Lead>> {
        match &self.shortcut {
            Some(Shortcut::Copy(lead)) => Some(lead),
            _ => None,
        }
    }

    /// After damage: all further reads go to the store, which has the original.
    pub(super) fn distrust_copy(&self, resources: &Resources) {
        if self.holder() == Some(Holder::Own) {
            resources.stores.cache.discard(&self.key);
        }
        self.lead().inspect(|lead| lead.note_gone());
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
        Self::with_peer(resources, part, None)
    }

    /// `peer` is thought to have a copy.
    pub(super) fn with_peer(resources: &Resources, part: Part, peer: Option<u32>) -> Result<Self> {
        let Part { object, root, selection, blocks_end, inlined } = part;
        let root = resources.root_of(&object.id, root)?.clone();
        let key: Arc<str> = object.id.key().into();
        let writer_tag = ObjectId::writer_tag(&key);
        let shortcut = if inlined.is_empty() {
            let own = resources.stores.cache.has(&key).then_some(Holder::Own);
            own.or(peer.map(Holder::Peer)).map(|holder| Shortcut::Copy(Lead::new(holder).into()))
        } else {
            Some(Shortcut::Inlined(inlined.into()))
        };
        let stored = Stored { root, key, blocks_end, shortcut };
        Ok(Self {
            source: Arc::new(Source { object, stored, writer_tag }),
            selections: vec![selection],
        })
    }

    /// Takes another plan's part of the same object, before any of it is read.
    pub(super) fn add(&mut self, part: &Part) {
        self.selections.push(part.selection.clone());
        if let Some(source) = Arc::get_mut(&mut self.source).filter(|_| !part.inlined.is_empty()) {
            match &mut source.stored.shortcut {
                Some(Shortcut::Inlined(inlined)) => Arc::make_mut(inlined).add(&part.inlined),
                other => *other = Some(Shortcut::Inlined(part.inlined.clone().into())),
            }
        }
    }
}
