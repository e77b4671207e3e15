//! Moves outputs off roots that are being decommissioned.

use std::sync::Arc;

use futures::future::try_join_all;
use futures::{StreamExt, stream};
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use super::Tracker;
use super::copy::copy;
use super::verify::is_whole_in;
use crate::error::Result;
use crate::format::location::{Location, Placement};
use crate::format::object::ObjectId;
use crate::store::Root;

const COPIED_TOGETHER: usize = 4;

/// Held until a cancelled copy has removed its object, which the next would write again.
type Turn = Arc<OwnedMutexGuard<()>>;

impl Tracker {
    /// Copies each registered output that is in a `draining-root` to a `root`, replaces its
    /// location, and returns how many moved. One that is lost or damaged is reported after the
    /// rest have moved. Packs in such a root are forgotten, not copied.
    ///
    /// The old objects stay until their shuffle is deleted, so plans made earlier keep working.
    /// Snapshots made earlier still name the old root: [`save`](Self::save) again.
    pub async fn relocate(&self) -> Result<u64> {
        self.run_as_driver(|tracker| async move {
            let turn = Arc::new(tracker.0.relocating.clone().lock_owned().await);
            tracker.forget_draining_packs();
            let locations = tracker.draining_locations();
            if !locations.is_empty() {
                // This also makes a new root's folder.
                try_join_all(tracker.0.context.writable_roots().map(|root| root.check())).await?;
            }
            let outcomes: Vec<_> = stream::iter(locations)
                .map(|location| tracker.clone().relocate_one(location, turn.clone()))
                .buffer_unordered(COPIED_TOGETHER)
                .collect()
                .await;
            outcomes.into_iter().map(|moved| moved.map(u64::from)).sum()
        })
        .await
    }

    fn is_draining(&self, root: u32) -> bool {
        self.0.context.stores.by_id(root).is_some_and(|root| root.is_draining())
    }

    fn forget_draining_packs(&self) {
        for entry in self.0.table.write().shuffles.values_mut() {
            entry.packs.retain(|pack| !self.is_draining(pack.id.root));
        }
    }

    fn draining_locations(&self) -> Vec<Location> {
        let table = self.0.table.read();
        let locations = table.shuffles.values().flat_map(|entry| entry.locations());
        locations.filter(|location| self.is_draining(location.0.root)).cloned().collect()
    }

    async fn relocate_one(self, old: Location, turn: Turn) -> Result<bool> {
        let key = old.id().key();
        let target = self.0.context.stores.for_writing(ObjectId::writer_tag(&key).into());
        self.ensure_copy(&old, target, turn).await.map_err(|error| old.id().blame(error))?;
        let new = Location::new(Placement { root: target.id(), ..(*old.0).clone() });
        let moved = self.0.table.write().still_at(&old).map(|output| output.location = new);
        if moved.is_none() && self.shuffle(old.shuffle()).is_err() {
            // The shuffle's clean-up may have listed before the copy was there.
            target.delete(vec![key]).await?;
        }
        Ok(moved.is_some())
    }

    async fn ensure_copy(&self, location: &Location, target: &Arc<Root>, turn: Turn) -> Result<()> {
        let context = &self.0.context;
        // A driver that died may have made the copy, or part of it. Or the two roots are one place
        // under two names, and this is the only copy.
        if is_whole_in(context, target, location).await? {
            return Ok(());
        }
        let cancel = CancellationToken::new();
        let _cancel_if_dropped = cancel.clone().drop_guard();
        let (owner, location, target) = (context.clone(), location.clone(), target.clone());
        let work = move || {
            let _turn = turn;
            owner.runtime.handle.block_on(target.delete(vec![location.id().key()]))?;
            copy(&owner, &location, &target, owner.memory.budget / 2 / COPIED_TOGETHER, cancel)
        };
        context.runtime.spawn_to_completion(work).await?
    }
}
