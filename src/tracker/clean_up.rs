//! Deletes objects. It lists them, since losing attempts are in no table.

use futures::future::{join_all, try_join_all};

use super::Tracker;
use super::saving::OwnSlots;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_MAPS;
use crate::base::logging::warning;
use crate::resources::Resources;
use crate::store::Root;

impl Tracker {
    /// Unregisters a shuffle and deletes its objects, those of losing attempts too. It may be
    /// called again, for attempts that were still running.
    pub async fn delete_shuffle(&self, id: u32) -> Result<()> {
        self.run_as_driver(|tracker| {
            let mut table = tracker.0.table.write();
            let maps = table.shuffles.remove(&id).map_or(MAX_MAPS, |entry| entry.shuffle.maps());
            if table.shuffles.is_empty() && !table.has_saved {
                tracker.0.lease.stop_renewing();
            }
            drop(table);
            let prefixes = tracker.shuffle_key(id).key_prefixes(maps);
            async move { tracker.delete_outputs(&prefixes).await }
        })
        .await
    }

    /// Unregisters all shuffles, and deletes the application's objects and the snapshots that this
    /// tracker saved or was loaded from.
    pub async fn delete_all(&self) -> Result<()> {
        self.run_as_driver(|tracker| async move {
            let state = &tracker.0;
            {
                let mut table = state.table.write();
                table.shuffles.clear();
                table.has_saved = false;
                state.lease.stop_renewing();
            }
            tracker.delete_outputs(&state.application.key_prefixes()).await?;
            // Last, since a snapshot is how a later process finds what is left.
            tracker.delete_own_snapshots().await
        })
        .await
    }

    /// Others tell by the lease that a snapshot's name is in use, also between two shuffles.
    pub(super) fn hold_lease_for_snapshot(&self) {
        let mut table = self.0.table.write();
        table.has_saved = true;
        self.0.lease.hold();
    }

    /// Gives the lease up if it was held only for snapshots, and none is left.
    pub(super) async fn release_lease_if_unused(&self, own: &OwnSlots) {
        {
            let mut table = self.0.table.write();
            if !own.is_empty()
                || !std::mem::take(&mut table.has_saved)
                || !table.shuffles.is_empty()
            {
                return;
            }
            self.0.lease.stop_renewing();
        }
        // A failure is logged, and the lease then runs out.
        let _ = in_each_root(self.resources(), |root| self.0.lease.remove_from(root)).await;
    }

    /// The lease stays where objects do, so that a sweep knows them for a dead application's.
    async fn delete_outputs(&self, prefixes: &[String]) -> Result<()> {
        let (resources, lease) = (self.resources(), &self.0.lease);
        in_each_root(resources, |root| async move {
            delete_in(root, prefixes).await?;
            lease.remove_from(root).await.unwrap_or_else(|error| note_failure(resources, &error));
            Ok(())
        })
        .await
    }
}

/// A root that is down does not keep the others from being cleaned.
pub(super) async fn in_each_root<'a, F>(
    resources: &'a Resources,
    clean: impl Fn(&'a Root) -> F,
) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    let mut cleanings = Vec::new();
    for root in resources.stores.all() {
        cleanings.push(clean(root));
    }
    let outcomes = join_all(cleanings).await;
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        note_failure(resources, error);
    }
    outcomes.into_iter().collect()
}

fn note_failure(resources: &Resources, error: &Error) {
    resources.counters.failed_deletes.add(1);
    warning!("a clean-up may have left objects behind: {error}");
}

/// Lists everything first, which spares what a rerun of the shuffle writes meanwhile.
pub(super) async fn delete_in(root: &Root, prefixes: &[String]) -> Result<()> {
    let keys = try_join_all(prefixes.iter().map(|prefix| root.list(prefix))).await?.concat();
    if keys.is_empty() { Ok(()) } else { root.delete(keys).await }
}
