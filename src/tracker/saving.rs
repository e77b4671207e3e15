//! Stores snapshots under names, and deletes them.
//!
//! Each root gets a copy, so that a sweep of any one knows that the application is saved.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use futures::future::join_all;

use super::Tracker;
use super::claim::Claim;
use super::clean_up::{delete_in, in_each_root};
use super::slot::{Fingerprint, Saved, Slot};
use crate::base::error::{Error, Result};
use crate::store::Root;

/// The slots that a tracker has loaded or written, each with its last save if that was finished.
pub(super) type OwnSlots = BTreeMap<Slot, Option<LastSave>>;

pub(super) struct LastSave {
    fingerprint: Fingerprint,
    roots: Vec<u32>,
}

impl Tracker {
    /// Stores a snapshot under `name`, in each root, in place of this application's last. A crash
    /// leaves the old one or the new one, whole.
    ///
    /// Names are shared by all applications of a root. One that another application has saved
    /// under is refused for as long as that application is alive or has outputs. It is alive
    /// while this tracker is open, and for `lease.timeout` after that.
    pub async fn save(&self, name: &str) -> Result<()> {
        let slot = Slot::named(name)?;
        self.require_resumable()?;
        self.require_key_if(self.was_signed())?;
        // A write cannot be called back, so a cancelled save goes on, and keeps its turn.
        self.run_as_driver(|tracker| async { tokio::spawn(tracker.save_in_turn(slot)).await? })
            .await
    }

    /// Deletes the snapshot saved under `name`, if there is one. That of another application is
    /// refused as it is by [`save`](Self::save), unless it cannot be read.
    pub async fn delete_snapshot(&self, name: &str) -> Result<()> {
        let slot = Slot::named(name)?;
        self.run_as_driver(|tracker| async move {
            let mut own = tracker.0.snapshots.lock().await;
            for (_, Saved { url, snapshot, .. }) in tracker.copies(&slot).await? {
                if let Ok(snapshot) = snapshot {
                    tracker.require_unneeded(&url, &snapshot, SystemTime::now()).await?;
                }
            }
            let prefixes = std::slice::from_ref(&slot.prefix);
            in_each_root(tracker.resources(), |root| delete_in(root, prefixes)).await?;
            own.remove(&slot);
            tracker.release_lease_if_unused(&own).await;
            Ok(())
        })
        .await
    }

    /// Spares what another application has since saved under the same name.
    pub(super) async fn delete_own_snapshots(&self) -> Result<()> {
        let mut own = self.0.snapshots.lock().await;
        for slot in own.keys() {
            in_each_root(self.resources(), |root| async move {
                match slot.read(root).await?.map(|saved| saved.snapshot) {
                    Some(Ok(snapshot)) if snapshot.application != self.0.application => Ok(()),
                    _ => delete_in(root, std::slice::from_ref(&slot.prefix)).await,
                }
            })
            .await?;
        }
        own.clear();
        self.release_lease_if_unused(&own).await;
        Ok(())
    }

    async fn save_in_turn(self, slot: Slot) -> Result<()> {
        let mut own = self.0.snapshots.lock().await;
        let (snapshot, named_roots) = self.snapshot_and_roots()?;
        self.store(&mut own, &slot, snapshot.into(), &named_roots).await
    }

    /// `named_roots` are those in which the snapshot has outputs.
    pub(super) async fn store(
        &self,
        own: &mut OwnSlots,
        slot: &Slot,
        snapshot: Bytes,
        named_roots: &BTreeSet<u32>,
    ) -> Result<()> {
        self.hold_lease_for_snapshot();
        self.0.lease.write_early().await;
        let outcome = self.store_leased(own, slot, snapshot, named_roots).await;
        self.release_lease_if_unused(own).await;
        outcome
    }

    async fn store_leased(
        &self,
        own: &mut OwnSlots,
        slot: &Slot,
        snapshot: Bytes,
        named_roots: &BTreeSet<u32>,
    ) -> Result<()> {
        let targets = self.targets(named_roots).await?;
        let last = own.get_mut(slot).and_then(Option::take);
        if is_as_left(slot, &targets, last).await? {
            return write(own, slot, &snapshot, &targets).await;
        }
        let copies = self.copies(slot).await?;
        let is_ours = |(_, saved): &(_, Saved)| {
            saved.snapshot.as_ref().is_ok_and(|found| found.application == self.0.application)
        };
        self.require_key_if(copies.iter().any(|copy| is_ours(copy) && copy.1.is_signed()))?;
        if !copies.is_empty() && copies.iter().all(is_ours) {
            write(own, slot, &snapshot, &targets).await?;
            return delete_others(slot, copies, &targets).await;
        }
        let claim = Claim::make(slot, &targets).await?;
        let outcome = self.take_over(own, slot, &snapshot, &targets, claim.time).await;
        claim.withdraw().await;
        outcome
    }

    async fn take_over(
        &self,
        own: &mut OwnSlots,
        slot: &Slot,
        snapshot: &Bytes,
        targets: &[Arc<Root>],
        now: SystemTime,
    ) -> Result<()> {
        let copies = self.copies(slot).await?;
        for (_, Saved { url, snapshot, .. }) in &copies {
            match snapshot {
                Ok(snapshot) => self.require_unneeded(url, snapshot, now).await?,
                Err(_) if own.contains_key(slot) => {}
                Err(error) => {
                    return Err(error.clone().context(
                        "the name holds what could be another application's snapshot, which only \
                         `delete_snapshot` removes",
                    ));
                }
            }
        }
        write(own, slot, snapshot, targets).await?;
        delete_others(slot, copies, targets).await
    }

    /// The roots that get a copy. Only the first is made, since another may be a missing mount.
    async fn targets(&self, named_roots: &BTreeSet<u32>) -> Result<Vec<Arc<Root>>> {
        let mut targets = Vec::new();
        for (place, root) in self.resources().stores.all().iter().enumerate() {
            let has_outputs = named_roots.contains(&root.id());
            if root.is_draining() && !has_outputs {
                continue;
            }
            match root.is_missing_folder().await? {
                true if has_outputs => {
                    let url = root.url("");
                    return Err(Error::unavailable(format!(
                        "cannot save to {url}: the root folder does not exist on this machine"
                    )));
                }
                true if place > 0 => {}
                _ => targets.push(root.clone()),
            }
        }
        Ok(targets)
    }

    async fn copies(&self, slot: &Slot) -> Result<Vec<(Arc<Root>, Saved)>> {
        let mut copies = Vec::new();
        for root in self.resources().stores.all() {
            let saved = slot.read(root).await?;
            copies.extend(saved.map(|saved| (root.clone(), saved)));
        }
        Ok(copies)
    }
}

/// Whether the same roots are meant as last time, and each still has what was written then.
async fn is_as_left(slot: &Slot, targets: &[Arc<Root>], last: Option<LastSave>) -> Result<bool> {
    let Some(last) = last.filter(|last| last.roots == ids(targets)) else { return Ok(false) };
    let looks = join_all(targets.iter().map(|root| slot.holds(root, &last.fingerprint))).await;
    looks.into_iter().try_fold(true, |all, holds| Ok(holds? && all))
}

async fn write(
    own: &mut OwnSlots,
    slot: &Slot,
    snapshot: &Bytes,
    targets: &[Arc<Root>],
) -> Result<()> {
    let last = own.entry(slot.clone()).or_default();
    let writes = join_all(targets.iter().map(|root| slot.write(root, snapshot))).await;
    writes.into_iter().collect::<Result<()>>()?;
    *last = Some(LastSave { fingerprint: Fingerprint::of(snapshot), roots: ids(targets) });
    Ok(())
}

/// An older copy must not come back when the roots are put in another order.
async fn delete_others(
    slot: &Slot,
    copies: Vec<(Arc<Root>, Saved)>,
    targets: &[Arc<Root>],
) -> Result<()> {
    for (root, _) in copies {
        if !ids(targets).contains(&root.id()) {
            delete_in(&root, std::slice::from_ref(&slot.prefix)).await?;
        }
    }
    Ok(())
}

fn ids(roots: &[Arc<Root>]) -> Vec<u32> {
    roots.iter().map(|root| root.id()).collect()
}
