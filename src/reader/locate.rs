//! Rebuilds a location from the end of its object.

use std::sync::Arc;

use bytes::Bytes;

use super::REFETCHES;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::fork::Shared;
use crate::base::limits::MIB;
use crate::encryption;
use crate::format::block::Block;
use crate::format::footer::{Footer, MAX_FOOTER_BYTES};
use crate::format::location::{Location, Placement};
use crate::format::object::ObjectId;
use crate::format::shuffle::Shuffle;
use crate::format::wire::Malformed;
use crate::resources::Resources;
use crate::store::{Read, Root};

/// A larger index is left in the object, for readers to take slices of.
const MAX_CARRIED_INDEX_BYTES: usize = 4 * MIB;

/// An object of up to `inline_bytes` comes whole, in its location.
pub(crate) async fn locate(
    resources: Shared<Resources>,
    shuffle: Shuffle,
    id: ObjectId,
    inline_bytes: usize,
) -> Result<Location> {
    let hint = ObjectId::writer_tag(&id.key()).into();
    let found = resources
        .stores
        .find(hint, |root| locate_in(&resources, root, &shuffle, &id, inline_bytes))
        .await;
    found.map_err(|error| id.blame(error))
}

async fn locate_in(
    resources: &Resources,
    root: &Arc<Root>,
    shuffle: &Shuffle,
    id: &ObjectId,
    inline_bytes: usize,
) -> Result<Location> {
    refetch_damage(resources, || async {
        let (footer, object_length, tail) =
            read_tail(root, id, MAX_FOOTER_BYTES.max(inline_bytes)).await?;
        if let Some(master) = &resources.settings.encryption_key {
            let checked = encryption::check_output(master, shuffle, &footer);
            checked.map_err(|error| error.context(root.url(&id.key())))?;
        }
        let index = read_index(resources, root, &footer, object_length, &tail).await?;
        let is_small = object_length <= inline_bytes as u64;
        let blocks = tail.get(..footer.index.offset as usize).filter(|_| is_small).and_then(intact);
        Ok(Location::new(Placement { footer, root: root.id(), object_length, index, blocks }))
    })
    .await
}

/// Damaged blocks stay behind, since only those in the store can be fetched again.
fn intact(blocks: &[u8]) -> Option<Bytes> {
    let (mut blocks, mut checked) = (blocks.to_vec(), 0);
    while checked < blocks.len() {
        checked += Block::open(&mut blocks[checked..]).ok()?.len();
    }
    Some(blocks.into())
}

/// Reads an object's footer, which takes up at most its last `tail_bytes`, and its length.
pub(crate) async fn read_footer(
    resources: &Resources,
    root: &Root,
    id: &ObjectId,
    tail_bytes: usize,
) -> Result<(Footer, u64)> {
    let (footer, length, _) = refetch_damage(resources, || read_tail(root, id, tail_bytes)).await?;
    Ok((footer, length))
}

/// Reads again while the answer is "corrupt", since the damage may have happened on the way.
pub(crate) async fn refetch_damage<T, F: Future<Output = Result<T>>>(
    resources: &Resources,
    read: impl Fn() -> F,
) -> Result<T> {
    for _ in 0..REFETCHES {
        match read().await {
            Err(error) if error.kind() == ErrorKind::OutputCorrupt => {
                resources.counters.retries.add(1)
            }
            outcome => return outcome,
        }
    }
    read().await
}

fn damaged(root: &Root, id: &ObjectId, reason: Malformed) -> Error {
    Error::corrupt(format!("{} is damaged or unfinished: {reason}", root.url(&id.key())))
}

async fn read_tail(root: &Root, id: &ObjectId, bytes: usize) -> Result<(Footer, u64, Bytes)> {
    let (length, tail) = root.read_tail(&id.key(), bytes).await?;
    let footer = Footer::from_tail(&tail, length).map_err(|reason| damaged(root, id, reason))?;
    if footer.object.id != *id {
        return Err(damaged(root, id, "its footer is another object's".into()));
    }
    Ok((footer, length, tail))
}

async fn read_index(
    resources: &Resources,
    root: &Arc<Root>,
    footer: &Footer,
    object_length: u64,
    tail: &[u8],
) -> Result<Option<Box<[u8]>>> {
    let (id, offset, length) = (&footer.object.id, footer.index.offset, footer.index.bytes());
    let index = match offset.checked_sub(object_length - tail.len() as u64) {
        Some(start) => tail[start as usize..][..length].to_vec(),
        None if length > MAX_CARRIED_INDEX_BYTES => return Ok(None),
        None => {
            let read = Read::stored(root, id.key(), offset, length);
            resources.stores.fetch(vec![read], vec![0; length]).await.map_err(|(_, error)| error)?
        }
    };
    footer.index.verify(&index).map_err(|reason| damaged(root, id, reason))?;
    Ok(Some(index.into()))
}
