//! Deletes objects. It lists them, since losing attempts are in no table.

use std::sync::Arc;

use futures::future::{join_all, try_join_all};

use super::Tracker;
use crate::client::Context;
use crate::error::Result;
use crate::limits::MAX_MAPS;
use crate::logging::warning;
use crate::store::Root;

impl Tracker {
    /// Unregisters a shuffle and deletes its objects, those of losing attempts too. It may be
    /// called again, for attempts that were still running.
    pub async fn delete_shuffle(&self, id: u32) -> Result<()> {
        self.run_as_driver(|tracker| {
            let removed = tracker.0.table.write().shuffles.remove(&id);
            let maps = removed.map_or(MAX_MAPS, |entry| entry.shuffle.maps());
            delete_under(tracker.0.context.clone(), tracker.shuffle_key(id).key_prefixes(maps))
        })
        .await
    }

    /// Unregisters all shuffles, and deletes the application's objects and the snapshots that this
    /// tracker saved or was loaded from.
    pub async fn delete_all(&self) -> Result<()> {
        self.run_as_driver(|tracker| async move {
            let state = &tracker.0;
            state.table.write().shuffles.clear();
            delete_under(state.context.clone(), state.application.key_prefixes()).await?;
            // Last, since a snapshot is how a later process finds what is left.
            tracker.delete_own_snapshots().await
        })
        .await
    }
}

/// A root that is down does not keep the others from being cleaned.
pub(super) async fn delete_under(context: Arc<Context>, prefixes: Vec<String>) -> Result<()> {
    let roots = context.stores.all().iter();
    let outcomes = join_all(roots.map(|root| delete_in(root, &prefixes))).await;
    for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
        context.counters.failed_deletes.add(1);
        warning!("a clean-up may have left objects behind: {error}");
    }
    outcomes.into_iter().collect()
}

/// Lists everything first, which spares what a rerun of the shuffle writes meanwhile.
async fn delete_in(root: &Root, prefixes: &[String]) -> Result<()> {
    let keys = try_join_all(prefixes.iter().map(|prefix| root.list(prefix))).await?.concat();
    if keys.is_empty() { Ok(()) } else { root.delete(keys).await }
}
