//! Makes a pack: copies the small blocks of several maps, without decoding or decrypting them.

mod assemble;
mod gather;
mod quota;
mod staging;

use std::ops::Range;
use std::sync::Arc;

use futures::executor::block_on;
use tokio_util::sync::CancellationToken;

use crate::base::error::{Error, Result};
use crate::base::fork::Shared;
use crate::base::limits::{self, MAX_PACK_MAPS};
use crate::base::logging::warning;
use crate::base::random;
use crate::format::location::Location;
use crate::format::pack::{Member, Pack, PackId};
use crate::reader::ReadContext;
use crate::reader::Wanted;
pub(crate) use quota::ExtentQuota;

const PARTS_UNDER_WAY: usize = 4;

/// Some outputs and a range of their partitions, which are worth making into one [`Pack`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Merge {
    /// The outputs, by rising map.
    pub locations: Vec<Location>,
    /// The partitions.
    pub partitions: Range<u32>,
}

pub(crate) async fn merge(
    context: &Shared<ReadContext>,
    quota: &ExtentQuota,
    locations: &[Location],
    partitions: Range<u32>,
) -> Result<Pack> {
    let locations = checked(locations, &partitions)?;
    let cancel = CancellationToken::new();
    let _cancel_if_dropped = cancel.clone().drop_guard();
    let (owner, quota, shuffle) = (context.clone(), quota.clone(), locations[0].shuffle());
    let work = move || run(&owner, &quota, &locations, partitions, &cancel);
    let (work, limit) = (
        context.resources.runtime.spawn_to_completion(work),
        context.resources.settings.merge.timeout,
    );
    let in_time = async move {
        tokio::time::timeout(limit, work).await.map_err(|_| {
            Error::unavailable(format!("a merge took more than {limit:?} (`merge.timeout`)"))
        })??
    };
    context.resources.runtime.run(in_time).await.inspect_err(|error| {
        context.resources.counters.failed_merges.add(1);
        warning!("a merge of shuffle {shuffle} failed, so reading it takes more requests: {error}");
    })
}

/// The locations by rising map, if they and the partitions are of one shuffle.
fn checked(locations: &[Location], partitions: &Range<u32>) -> Result<Vec<Location>> {
    let first = locations.first().ok_or_else(|| Error::invalid("a merge needs a location"))?;
    limits::check("maps in a merge", locations.len(), MAX_PACK_MAPS)?;
    let count = first.0.footer.partitions;
    if partitions.is_empty() || partitions.end > count {
        let shuffle = first.shuffle();
        let message =
            format!("cannot merge partitions {partitions:?}: shuffle {shuffle} has {count}");
        return Err(Error::invalid(message));
    }
    let mut sorted = locations.to_vec();
    sorted.sort_by_key(Location::map);
    for pair in sorted.windows(2) {
        let (a, b) = (pair[0].id(), pair[1].id());
        if a.shuffle != b.shuffle {
            return Err(Error::invalid(format!("{a} and {b} are not of one shuffle")));
        } else if a.output.map == b.output.map {
            return Err(Error::invalid(format!("map {} is named twice", a.output.map)));
        }
    }
    Ok(sorted)
}

/// Blocks until the pack is durable, or has been removed.
fn run(
    context: &Shared<ReadContext>,
    quota: &ExtentQuota,
    locations: &[Location],
    partitions: Range<u32>,
    cancel: &CancellationToken,
) -> Result<Pack> {
    let wanted =
        |location: &Location| Wanted::new(&context.resources, location.select(&partitions)?);
    let wanted = locations.iter().map(wanted).collect::<Result<_>>()?;
    let members: Arc<[Member]> = locations.iter().map(|one| Member::of(one.id())).collect();
    let nonce = random::nonce()?;
    let root = context.resources.stores.for_writing(nonce);
    // Any member's prefix will do, and a random one spreads the readers' requests.
    let beside = locations[fastrand::usize(..locations.len())].id();
    let id = PackId {
        shuffle: beside.shuffle.clone(),
        beside: beside.output.map,
        nonce,
        root: root.id(),
    };
    let mut upload = root.upload(&id.key(), cancel.clone());
    let window = (PARTS_UNDER_WAY * context.resources.settings.part_size)
        .min(context.resources.memory.budget / 8);
    let window = upload.bytes_held_with(0)..=upload.bytes_held_with(window);
    let gathering = gather::gather(context, quota, wanted, &members, window, cancel);
    let gathered = block_on(cancel.run_until_cancelled(gathering));
    let gathered = gathered.ok_or_else(|| Error::cancelled("the merge was cancelled"))??;

    let pack = |sections, digests| Pack { id, partitions, members, sections, digests };
    let is_signed = locations.iter().any(|location| location.0.footer.object.is_signed());
    let stored = assemble::store(&context.resources, gathered, &mut upload, is_signed, pack);
    // After a cancel nobody is told of the pack, even if the store has it.
    if stored.is_err() || cancel.is_cancelled() {
        upload.abort();
    }
    stored
}
