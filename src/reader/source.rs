//! An object that is to be read, tied to one of the client's roots.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;

use crate::client::Context;
use crate::error::{Error, Result};
use crate::format::object::{Object, ObjectId};
use crate::format::plan::{Part, Plan, Selection};
use crate::store::{Read, Root};

pub(crate) struct Source {
    pub object: Object,
    pub root: Arc<Root>,
    pub key: Arc<str>,
    pub writer_tag: u32,
}

impl Source {
    pub(crate) fn read(&self, offset: u64, length: usize) -> Read {
        Read { root: self.root.clone(), key: self.key.clone(), offset, length }
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        self.object.id.blame(error)
    }

    pub(crate) fn damaged(&self, offset: u64, length: usize, reason: impl fmt::Display) -> Error {
        let (url, end) = (self.root.url(&self.key), offset + length as u64);
        self.blame(Error::corrupt(format!("{url} is damaged in bytes {offset}..{end}: {reason}")))
    }
}

/// All that is to be read from one object.
pub(crate) struct Wanted {
    pub source: Arc<Source>,
    pub selections: Vec<Selection>,
}

impl Wanted {
    pub(crate) fn new(context: &Context, part: Part) -> Result<Self> {
        let Part { object, root, selection } = part;
        let root = context.root_of(&object.id, root)?.clone();
        let key: Arc<str> = object.id.key().into();
        let writer_tag = ObjectId::writer_tag(&key);
        let source = Arc::new(Source { object, root, key, writer_tag });
        Ok(Self { source, selections: vec![selection] })
    }

    /// Gathers the plans' parts by object, in the order of their first mention.
    pub(super) fn gather(context: &Context, plans: &[Plan]) -> Result<Vec<Self>> {
        let mut gathered: Vec<Self> = Vec::new();
        let mut positions = HashMap::new();
        let parts = plans.iter().flat_map(|plan| &plan.parts);
        for part in parts.filter(|part| !part.selection.is_empty()) {
            let id = &part.object.id;
            match positions.entry((&id.shuffle, id.output.map)) {
                Entry::Vacant(position) => {
                    position.insert(gathered.len());
                    gathered.push(Self::new(context, part.clone())?);
                }
                Entry::Occupied(position) => {
                    let Self { source, selections } = &mut gathered[*position.get()];
                    if source.object.id != *id {
                        let other = &source.object.id;
                        let message = format!("the plans mix two attempts: {other} and {id}");
                        return Err(Error::invalid(message));
                    }
                    context.root_of(id, part.root)?;
                    selections.push(part.selection.clone());
                }
            }
        }
        Ok(gathered)
    }
}
