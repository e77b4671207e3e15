//! Fetches and verifies the blocks to be merged, map by map.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::ExtentQuota;
use super::staging::Staging;
use crate::base::error::{Error, Result};
use crate::base::fork::Shared;
use crate::base::limits::MIB;
use crate::format::index::Extent;
use crate::format::pack::Member;
use crate::format::plan::Selection;
use crate::format::section::{MAX_COPIED_CELL_BYTES, stored_bytes};
use crate::memory::{Charge, Turn};
use crate::reader::ReadContext;
use crate::reader::{Found, Lookup, Source, Wanted, copy_extents};

/// For one extent or cell at a time, and the chunks that it is copied to.
const BUFFER_BYTES: usize = 2 * MIB;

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
    /// What its turn has for the upload.
    pub window: usize,
    pub turn: Turn,
}

/// Blocks until the budget has room for the whole merge, with an upload's `window` in this range.
pub(super) async fn gather(
    context: &Shared<ReadContext>,
    quota: &ExtentQuota,
    mut wanted: VecDeque<Wanted>,
    members: &[Member],
    window: RangeInclusive<usize>,
    cancel: &CancellationToken,
) -> Result<Gathered> {
    let selections = wanted.iter().flat_map(|wanted| &wanted.selections);
    let most_extents = selections.map(Selection::most_extents).sum();
    let account = context.resources.memory.account();
    let quota = quota.take(most_extents).await?;
    let fixed = BUFFER_BYTES + quota.num_permits() * size_of::<Entry>();
    let bytes = fixed + window.start()..=fixed + window.end();
    let turn = Turn::take(&account, bytes, || cancel.is_cancelled())?;
    let mut gathered = Gathered {
        entries: Vec::new(),
        staging: Staging::new(&context.resources),
        charge: Charge::new(&account, 0),
        quota,
        window: turn.bytes() - fixed,
        turn,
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
        Ok(())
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
