//! Moves outputs off roots that are being decommissioned.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use super::Tracker;
use super::copy::copy;
use super::slot::Slot;
use super::snapshots::fetch;
use super::verify::is_whole_in;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::location::{Location, Placement};
use crate::format::object::ObjectId;
use crate::format::snapshot::{self, MapOutput, Snapshot};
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
    /// Each snapshot that the application has [saved](Self::save) is changed to name the copies,
    /// and forgets the outputs that are lost.
    pub async fn relocate(&self) -> Result<u64> {
        self.run_as_driver(|tracker| async move {
            let turn = Arc::new(tracker.0.relocating.clone().lock_owned().await);
            tracker.require_key_for_snapshots().await?;
            tracker.forget_draining_packs();
            let locations = tracker.draining_locations();
            if !locations.is_empty() {
                // This also makes a new root's folder.
                try_join_all(tracker.resources().writable_roots().map(|root| root.check())).await?;
            }
            let outcomes: Vec<_> = stream::iter(locations)
                .map(|location| tracker.clone().relocate_one(location, turn.clone()))
                .buffer_unordered(COPIED_TOGETHER)
                .collect()
                .await;
            if let Some(error) =
                outcomes.iter().filter_map(|it| it.as_ref().err()).find(|it| !is_loss(it))
            {
                return Err(error.clone());
            }
            tracker.relocate_snapshots(&turn).await?;
            outcomes.into_iter().map(|moved| moved.map(u64::from)).sum()
        })
        .await
    }

    /// Fails before anything is copied, if a snapshot could not be signed again afterwards.
    async fn require_key_for_snapshots(&self) -> Result<()> {
        if self.has_draining_root() && self.resources().settings.encryption_key.is_none() {
            self.require_key_if(self.was_signed())?;
            for slot in self.all_slots().await? {
                self.own_snapshot(&slot).await?;
            }
        }
        Ok(())
    }

    fn has_draining_root(&self) -> bool {
        self.resources().stores.all().iter().any(|root| root.is_draining())
    }

    fn is_draining(&self, root: u32) -> bool {
        self.resources().stores.by_id(root).is_some_and(|root| root.is_draining())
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
        let new = self.copy_of(&old, turn).await?;
        let moved = self.0.table.write().still_at(&old).map(|output| output.location = new.clone());
        if moved.is_none() && self.shuffle(old.shuffle()).is_err() {
            // The shuffle's clean-up may have listed before the copy was there.
            self.resources().root_of(new.id(), new.0.root)?.delete(vec![new.id().key()]).await?;
        }
        Ok(moved.is_some())
    }

    /// Makes a copy in a root that stays, and says where.
    async fn copy_of(&self, old: &Location, turn: Turn) -> Result<Location> {
        let key = old.id().key();
        let target = self.resources().stores.for_writing(ObjectId::writer_tag(&key).into());
        if !old.is_inline() {
            self.ensure_copy(old, target, turn).await.map_err(|error| old.id().blame(error))?;
        }
        Ok(Location::new(Placement { root: target.id(), ..(*old.0).clone() }))
    }

    /// A snapshot keeps what it held, which need not be what the table holds now.
    async fn relocate_snapshots(&self, turn: &Turn) -> Result<()> {
        if !self.has_draining_root() {
            return Ok(());
        }
        let mut own = self.0.snapshots.lock().await;
        for slot in self.all_slots().await? {
            let Some(mut snapshot) = self.own_snapshot(&slot).await? else { continue };
            snapshot.packs.retain(|pack| !self.is_draining(pack.id.root));
            for (_, outputs) in &mut snapshot.shuffles {
                let mut moves = Vec::new();
                for output in outputs.drain(..) {
                    moves.push(self.relocate_saved(output, turn.clone()));
                }
                let moved: Vec<_> =
                    stream::iter(moves).buffered(COPIED_TOGETHER).try_collect().await?;
                outputs.extend(moved.into_iter().flatten());
            }
            let bytes = self.signed(snapshot.to_bytes()?)?;
            self.store(&mut own, &slot, bytes.into(), &snapshot.roots()).await?;
        }
        Ok(())
    }

    /// They are listed, since earlier drivers may have saved under names that this one never used.
    async fn all_slots(&self) -> Result<BTreeSet<Slot>> {
        let mut slots = BTreeSet::new();
        for root in self.resources().stores.all() {
            let (folders, _) = root.children(snapshot::FOLDER).await?;
            slots.extend(folders.into_iter().map(|prefix| Slot { prefix }));
        }
        Ok(slots)
    }

    async fn own_snapshot(&self, slot: &Slot) -> Result<Option<Snapshot>> {
        let master = self.resources().settings.encryption_key.as_ref();
        match fetch(self.resources(), slot).await {
            Ok(None) => Ok(None),
            Ok(Some(saved)) => {
                let is_signed = saved.is_signed();
                // A forged one must not be signed along with the change.
                let snapshot = saved.authenticated(master).ok();
                let own = snapshot.filter(|snapshot| snapshot.application == self.0.application);
                self.require_key_if(own.is_some() && is_signed)?;
                Ok(own)
            }
            Err(error) => match error.kind() {
                // It is another user's, or its folder is not Dovetail's.
                ErrorKind::AccessDenied | ErrorKind::InvalidArgument => Ok(None),
                _ => Err(error),
            },
        }
    }

    /// `None` if the output is gone.
    async fn relocate_saved(&self, saved: MapOutput, turn: Turn) -> Result<Option<MapOutput>> {
        let old = &saved.location;
        if !self.is_draining(old.0.root) {
            return Ok(Some(saved));
        }
        let registered = self.output(old.shuffle(), old.map()).ok().flatten().map(|it| it.location);
        let new = match registered.filter(|it| it.id() == old.id() && !self.is_draining(it.0.root))
        {
            Some(moved) => Some(moved),
            None => match self.copy_of(old, turn).await {
                Err(error) if is_loss(&error) => None,
                copied => Some(copied?),
            },
        };
        Ok(new.map(|location| MapOutput { location, metadata: saved.metadata }))
    }

    async fn ensure_copy(&self, location: &Location, target: &Arc<Root>, turn: Turn) -> Result<()> {
        let resources = self.resources();
        let key = location.id().key();
        if target.is_claimed(&key) {
            let url = target.url(&key);
            return Err(Error::unavailable(format!(
                "the file system has not yet answered an earlier copy to {url}"
            )));
        }
        // A driver that died may have made the copy, or part of it. Or the two roots are one place
        // under two names, and this is the only copy.
        if is_whole_in(resources, target, location).await? {
            return Ok(());
        }
        let cancel = CancellationToken::new();
        let _cancel_if_dropped = cancel.clone().drop_guard();
        let (owner, location, target) = (resources.clone(), location.clone(), target.clone());
        let work = move || {
            let _turn = turn;
            owner.runtime.handle.block_on(target.delete(vec![key]))?;
            copy(&owner, &location, &target, owner.memory.budget / 2 / COPIED_TOGETHER, cancel)
        };
        resources.runtime.spawn_to_completion(work).await?
    }
}

fn is_loss(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::OutputLost | ErrorKind::OutputCorrupt)
}
