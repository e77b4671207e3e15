//! Copies outputs off roots that are being decommissioned.

use std::sync::Arc;

use futures::executor::block_on;
use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::Tracker;
use super::verify::is_whole_in;
use crate::client::Context;
use crate::error::Result;
use crate::format::location::{Location, Placement};
use crate::format::object::ObjectId;
use crate::limits::MIB;
use crate::memory::Buffer;
use crate::store::{Read, Root, Upload};

const COPIED_TOGETHER: usize = 4;
const READ_BYTES: usize = 4 * MIB;

impl Tracker {
    /// Copies each registered output that is in a `draining-root` to a `root`, replaces its
    /// location, and returns how many moved. One that cannot be copied is reported after the rest
    /// have moved.
    ///
    /// The old objects stay until their shuffle is deleted, so plans made earlier keep working.
    pub async fn relocate(&self) -> Result<u64> {
        self.run_as_driver(|tracker| async move {
            let _only_one = tracker.0.relocating.lock().await;
            let outcomes: Vec<_> = stream::iter(tracker.draining_locations())
                .map(|location| tracker.clone().relocate_one(location))
                .buffer_unordered(COPIED_TOGETHER)
                .collect()
                .await;
            outcomes.into_iter().map(|moved| moved.map(u64::from)).sum()
        })
        .await
    }

    fn draining_locations(&self) -> Vec<Location> {
        let stores = &self.0.context.stores;
        let is_draining = |root| stores.by_id(root).is_some_and(|root| root.is_draining());
        let table = self.0.table.read();
        let locations = table.shuffles.values().flat_map(|entry| entry.locations());
        locations.filter(|location| is_draining(location.0.root)).cloned().collect()
    }

    async fn relocate_one(self, old: Location) -> Result<bool> {
        let (context, key) = (&self.0.context, old.id().key());
        let target = context.stores.for_writing(ObjectId::writer_tag(&key).into()).clone();
        copy(context, &old, &target).await.map_err(|error| old.id().blame(error))?;
        let new = Location::new(Placement { root: target.id(), ..(*old.0).clone() });
        let moved = self.0.table.write().still_at(&old).map(|output| output.location = new);
        if moved.is_none() && self.shuffle(old.shuffle()).is_err() {
            // The shuffle's clean-up may have listed before the copy was there.
            target.delete(vec![key]).await?;
        }
        Ok(moved.is_some())
    }
}

async fn copy(context: &Arc<Context>, location: &Location, target: &Arc<Root>) -> Result<()> {
    // A driver that died may have made the copy, or part of it. Or the two roots are one place
    // under two names, and this is the only copy.
    if is_whole_in(context, target, location).await? {
        return Ok(());
    }
    let key = location.id().key();
    target.delete(vec![key.clone()]).await?;
    let cancel = CancellationToken::new();
    let _cancel_if_dropped = cancel.clone().drop_guard();
    let mut upload = target.upload(&key, cancel);
    let (owner, location) = (context.clone(), location.clone());
    let copy = move || {
        let copied = copy_blocking(&owner, &location, &mut upload);
        if copied.is_err() {
            upload.abort();
        }
        copied
    };
    context.runtime.spawn_to_completion(copy).await?
}

fn copy_blocking(context: &Context, location: &Location, upload: &mut Upload) -> Result<()> {
    let Placement { root, object_length, .. } = *location.0;
    let root = context.root_of(location.id(), root)?;
    let (key, account): (Arc<str>, _) = (location.id().key().into(), context.memory.account());
    upload.set_window(context.memory.budget / 2 / COPIED_TOGETHER);
    for offset in (0..object_length).step_by(READ_BYTES) {
        let length = (object_length - offset).min(READ_BYTES as u64) as usize;
        let read = Read { root: root.clone(), key: key.clone(), offset, length };
        let fetch = context.stores.fetch(vec![read], Buffer::new(&account, length)?);
        upload.write(block_on(fetch).map_err(|(_, error)| error)?.freeze(length))?;
    }
    upload.finish(Vec::new())
}
