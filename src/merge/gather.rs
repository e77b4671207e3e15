//! Fetches and verifies the blocks to be merged, map by map.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::staging::Staging;
use crate::client::Context;
use crate::error::{Error, Result};
use crate::format::index::Extent;
use crate::format::pack::Member;
use crate::format::plan::Selection;
use crate::format::section::{MAX_COPIED_CELL_BYTES, stored_bytes};
use crate::memory::Charge;
use crate::reader::{Found, Lookup, Source, Wanted, copy_extents};

/// An extent of one of the maps.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub member: u32,
    pub extent: Extent,
    /// Where its blocks are staged, if they were copied.
    pub staged_at: Option<u64>,
}

pub(super) struct Gathered {
    /// In the pack's order.
    pub entries: Vec<Entry>,
    pub staging: Staging,
    charge: Charge,
    quota: OwnedSemaphorePermit,
}

pub(super) async fn gather(
    context: &Arc<Context>,
    mut wanted: VecDeque<Wanted>,
    members: &[Member],
) -> Result<Gathered> {
    let selections = wanted.iter().flat_map(|wanted| &wanted.selections);
    let most_extents = selections.map(Selection::most_extents).sum();
    let account = context.memory.account();
    let mut gathered = Gathered {
        entries: Vec::new(),
        staging: Staging::new(context, &account),
        charge: Charge::new(&account, 0),
        quota: context.merge_quota.take(most_extents).await?,
    };
    let member_of = |source: &Source| {
        members.partition_point(|member| member.output.map < source.object.id.output.map) as u32
    };
    while !wanted.is_empty() {
        let found = Lookup::start(context, &mut wanted)?.finish(context).await?;
        gathered.reserve(found.iter().map(|found| found.extents.len()).sum())?;
        let small = found.into_iter().map(|found| {
            let member = member_of(&found.source);
            gathered.note_large_cells(member, found)
        });
        copy_extents(context, small.collect(), |source, extent, bytes| {
            let staged_at = Some(gathered.staging.append(bytes)?);
            gathered.entries.push(Entry { member: member_of(source), extent, staged_at });
            Ok(())
        })
        .await?;
    }
    let order = |entry: &Entry| (entry.extent.partition, entry.member, entry.extent.first_ordinal);
    gathered.entries.sort_unstable_by_key(order);
    Ok(gathered)
}

impl Gathered {
    fn reserve(&mut self, more: usize) -> Result<()> {
        if self.entries.len() + more > self.quota.num_permits() {
            return Err(Error::limit(format!(
                "a merge of more than {} extents does not fit `memory`: merge fewer maps or \
                 partitions at a time",
                self.quota.num_permits()
            )));
        }
        self.entries.reserve_exact(more);
        self.charge.set(self.entries.capacity() * size_of::<Entry>());
        self.staging.make_room()
    }

    /// Lists the cells that stay where they are, and returns the others.
    fn note_large_cells(&mut self, member: u32, Found { source, extents }: Found) -> Wanted {
        let mut small = Vec::with_capacity(extents.len());
        for cell in extents.chunk_by(|a, b| a.partition == b.partition) {
            if stored_bytes(cell) <= MAX_COPIED_CELL_BYTES {
                small.extend_from_slice(cell);
            } else {
                let entry = |&extent| Entry { member, extent, staged_at: None };
                self.entries.extend(cell.iter().map(entry));
            }
        }
        Wanted { source, selections: vec![Selection::Extents(small)] }
    }
}
