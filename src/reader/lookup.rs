//! Finds the extents that a plan does not carry, in the objects' indexes.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::REFETCHES;
use super::ReadContext;
use super::source::{Source, Wanted};
use crate::base::error::{Error, Result};
use crate::base::limits::MIB;
use crate::format::index::{self, Directory, Extent, Page};
use crate::format::plan::Selection;
use crate::memory::Buffer;

/// Indexes are read this many at a time, side by side.
const BATCH_OBJECTS: usize = 64;
const BATCH_INDEX_BYTES: usize = MIB / 2;

/// An object's extents, in partition order and then the writer's.
pub(crate) struct Found {
    pub source: Arc<Source>,
    pub extents: Vec<Extent>,
}

/// Pages that are not in the cache.
struct Miss {
    /// Into `Lookup::found`.
    position: usize,
    partitions: Range<u32>,
    directory: Directory,
}

/// The search for a few objects' extents.
pub(crate) struct Lookup {
    found: Vec<Found>,
    misses: Vec<Miss>,
}

impl Lookup {
    /// Takes objects from the front of `queue`, and finds all that needs no I/O.
    pub(crate) fn start(context: &ReadContext, queue: &mut VecDeque<Wanted>) -> Result<Self> {
        let mut lookup = Self { found: Vec::new(), misses: Vec::new() };
        let mut index_bytes = 0;
        while lookup.found.len() < BATCH_OBJECTS
            && index_bytes < BATCH_INDEX_BYTES
            && let Some(Wanted { source, selections }) = queue.pop_front()
        {
            let mut found = Found { source, extents: Vec::new() };
            for selection in selections {
                index_bytes += selection.index_bytes();
                match selection {
                    Selection::Extents(mut extents) => found.extents.append(&mut extents),
                    Selection::Pages { partitions, directory } => {
                        if !found.add_cached(context, &partitions, &directory)? {
                            let position = lookup.found.len();
                            lookup.misses.push(Miss { position, partitions, directory });
                        }
                    }
                }
            }
            lookup.found.push(found);
        }
        Ok(lookup)
    }

    pub(super) fn needs_io(&self) -> bool {
        !self.misses.is_empty()
    }

    /// How many requests `finish` expects to send to a store.
    pub(super) fn requests(&self) -> usize {
        let stored = self.misses.iter().map(|miss| &self.found[miss.position].source.stored);
        stored.filter(|stored| !stored.has_shortcut()).count()
    }

    pub(crate) async fn finish(mut self, context: &ReadContext) -> Result<Vec<Found>> {
        for refetches in 0.. {
            match self.fetch_misses(context).await? {
                Some(damage) if refetches == REFETCHES => return Err(damage),
                Some(_) => context.resources.counters.retries.add(self.misses.len() as u64),
                None => break,
            }
        }
        self.into_found()
    }

    /// For a lookup that has no requests to send.
    pub(crate) fn into_found(mut self) -> Result<Vec<Found>> {
        for Found { source, extents } in &mut self.found {
            extents.sort_by_key(|extent| (extent.partition, extent.first_ordinal));
            if extents.windows(2).any(|pair| pair[0].overlaps(&pair[1])) {
                let id = &source.object.id;
                return Err(Error::invalid(format!("the plans would read part of {id} twice")));
            }
        }
        Ok(self.found)
    }

    /// Misses that arrive damaged stay, and the last damage is returned.
    async fn fetch_misses(&mut self, context: &ReadContext) -> Result<Option<Error>> {
        if self.misses.is_empty() {
            return Ok(None);
        }
        let source = |miss: &Miss| &self.found[miss.position].source;
        let read =
            |miss: &Miss| source(miss).stored.read(miss.directory.offset, miss.directory.bytes());
        let reads: Vec<_> = self.misses.iter().map(read).collect();
        let buffer = Buffer::new(&context.pages.account, reads.iter().map(|r| r.length).sum())?;
        let fetched = context.resources.stores.fetch(reads, buffer).await;
        let buffer = fetched.map_err(|(read, error)| source(&self.misses[read]).blame(error))?;

        let (mut rest, mut damage) = (&buffer[..], None);
        for miss in std::mem::take(&mut self.misses) {
            let (found, directory, bytes) = (&mut self.found[miss.position], &miss.directory, rest);
            rest = &bytes[directory.bytes()..];
            if let Err(reason) = directory.verify(&bytes[..directory.bytes()]) {
                damage = Some(found.source.damaged(directory.offset, directory.bytes(), reason));
                found.source.stored.distrust_copy(&context.resources);
                self.misses.push(miss);
                continue;
            }
            for page in &directory.pages {
                context.pages.insert(&found.source, page, directory.slice(bytes, page));
                found.add_page(page, directory.slice(bytes, page), &miss.partitions)?;
            }
        }
        Ok(damage)
    }
}

impl Found {
    /// Adds nothing unless all the pages are cached: one request fetches them all anyway.
    fn add_cached(
        &mut self,
        context: &ReadContext,
        partitions: &Range<u32>,
        directory: &Directory,
    ) -> Result<bool> {
        let cached = directory.pages.iter().map(|page| context.pages.get(&self.source, page));
        let Some(cached) = cached.collect::<Option<Vec<_>>>() else { return Ok(false) };
        for (page, bytes) in directory.pages.iter().zip(cached) {
            self.add_page(page, &bytes, partitions)?;
        }
        Ok(true)
    }

    fn add_page(&mut self, page: &Page, bytes: &[u8], partitions: &Range<u32>) -> Result<()> {
        let parsed = index::read_extents(bytes, partitions, &mut self.extents);
        parsed.map_err(|reason| self.source.damaged(page.offset, bytes.len(), reason))
    }
}
